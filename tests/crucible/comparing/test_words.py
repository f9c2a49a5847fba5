"""What `score` and `compare` say."""

import numpy as np
import pytest
from typer.testing import CliRunner

import crucible
from contracts.errors import UserError
from contracts.margin import within_margin
from contracts.statistics import sign_flip
from crucible.cli import app
from crucible.comparing import words
from crucible.comparing.findings import families_needed


@pytest.fixture
def tables(tmp_path):
    def write(before, after, header="reward", task="t{}"):
        for name, rows in ("a.csv", before), ("b.csv", after):
            lines = (f"{task.format(number)},{row}" for number, row in enumerate(rows))
            (tmp_path / name).write_text("\n".join([f"task,{header}", *lines]))
        return str(tmp_path / "a.csv"), str(tmp_path / "b.csv")

    return write


def said(*arguments):
    return " ".join(CliRunner().invoke(app, ["score", *arguments]).stdout.split())


def test_the_plain_pass_rate_stands_beside_a_mean_by_family(tables):
    families = [*["large"] * 14, *"abcdef"]
    arms = [0] * 14 + [1] * 5 + [0], [1] * 15 + [0] * 5
    text = said(*tables(*(map("{},{}".format, families, arm) for arm in arms), "family,reward"))
    assert "-42.9 points by family" in text
    assert "baseline 71.4% 25.0%" in text and "candidate 28.6% 75.0%" in text


def test_scores_past_1_need_only_their_range(tables):
    files = tables(np.arange(20, 30) / 10, np.arange(30, 40) / 10)
    assert said(*files, "--range", "0", "1000").startswith("KEEP Better: +1 (")
    assert said(*files, "--range", "0", "5", "--lower-is-better").startswith("REJECT Worse: -1 (")


@pytest.mark.parametrize(
    ("before", "after", "options", "phrases"),
    [
        (
            ["1,2000"] * 60,
            ["1,100"] * 60,
            "--margin 0.05 --minimize tokens",
            ["KEEP No worse than", "saves 95%"],
        ),
        (["1,9"] * 20, ["1,9"] * 20, "--margin 0.05", ["REJECT Cannot tell whether", "about 39 more tasks"]),
        (
            ["1,9"] * 60,
            ["1,9"] * 60,
            "--margin 0.05 --minimize tokens",
            ["REJECT No worse", "No saving in tokens"],
        ),
        (["0,10"] * 9, ["1,1000"] * 9, "", ["KEEP Better", "100.0 times the tokens"]),
        (
            ["1,1", *["0,1"] * 9],
            ["0,1", *["1,1"] * 9],
            "--never-break t0",
            ["Worse, by a veto", "Broken (1): t0"],
        ),
    ],
)
def test_the_answer_is_in_plain_words(tables, before, after, options, phrases):
    text = said(*tables(before, after, "reward,tokens"), *options.split())
    assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.mark.parametrize(
    ("rule", "message"), [({"minimize": "seconds"}, "side by side"), ({"never_break": ["t9"]}, "names 't9'")]
)
def test_a_goal_that_cannot_be_tested_is_refused(tables, rule, message):
    with pytest.raises(UserError, match=message):
        crucible.score(*tables([0], [1]), **rule)


def test_a_task_name_stays_text_in_the_summary(tables):
    summary = words.summary(crucible.score(*tables([0], [1], task="@team <b>{}</b>")))
    assert "**Fixed (1)**\n\n- `@team <b>0</b>`" in summary


@pytest.mark.parametrize(("won", "lost", "margin"), [(3, 1, None), (2, 0, None), (2, 2, 0.1), (1, 1, 0.05)])
def test_as_many_tasks_as_it_asks_for_usually_settle_it(won, lost, margin):
    seen = np.array([1.0] * won + [-1.0] * lost + [0.0] * (20 - won - lost))
    packs = np.random.default_rng(0).choice(seen, (300, round(families_needed(seen, 0.05, margin))))
    p_values = within_margin(packs, margin) if margin else np.array(list(map(sign_flip, packs)))
    assert 0.7 < np.mean(p_values <= 0.05) < 0.9
