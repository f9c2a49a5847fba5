import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from artifacts.settings import read_settings
from contracts.errors import UserError
from jev_eval import demo, starter
from jev_eval.panel.config import PanelStudy
from jev_eval.panel.items import read_items
from tests.support.studies import command, edit

EXAMPLE = Path(__file__).parents[2] / "examples" / "study"
LIBRARIES = {"typesafe_sdk", "httpx2", "httpx", "litellm", "tokenizers", "huggingface_hub", "safetensors"}
WATCHED = """
import socket, sys
from jev_eval.cli import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
    try:
        socket.getaddrinfo("127.0.0.1", 0)
    except PermissionError:
        print("closed", file=sys.stderr)
"""


def test_the_demo_runs_beside_a_folder_named_contracts_and_all_of_it_recomputes(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "__init__.py").write_text("raise SystemExit('shadowed')")
    made = json.loads(command("demo", "d", "--no-nli", "--json", cwd=tmp_path).stdout)
    panels = [run for run in made["runs"] if run["kind"] == "panel"]
    assert [run["status"] for run in panels] == ["complete"] * 4
    for name, engine in (pair for run in panels for pair in run["engines"].items()):
        assert (name.startswith("scripted"), engine["real_model"], engine["refused"]) == (True, False, 0)
        assert 0.3 < engine["accuracy"] < 1
    assert command("export", "d", "-o", "public", cwd=tmp_path).returncode == 0
    again = json.loads(command("recompute", "--json", cwd=tmp_path).stdout)
    assert (len(again["runs"]), again["problems"]) == (2 * len(made["runs"]), [])


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "answers.jsonl").write_text("mine")
    with pytest.raises(UserError, match="Name a new folder"):
        demo.prepare(tmp_path, nli=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_stored_example_recomputes_with_no_network_and_no_model_library():
    argv = [sys.executable, "-P", "-c", WATCHED, "recompute", EXAMPLE, "--json"]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    document = json.loads(done.stdout)
    assert document["problems"] == [], "If the analysis has changed: jev-eval run examples/study"
    assert (done.returncode, document["model_calls"], document["engines"]["nli"]["real_model"]) == (
        0,
        0,
        True,
    )
    assert set(done.stderr.split()) & (LIBRARIES | {"closed"}) == {"closed"}


def test_a_number_that_differs_exits_with_1(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "study")
    edit(tmp_path / "study/runs/inbox/results.json", '"planned": ', '"planned": 1')
    done = command("recompute", "study", cwd=tmp_path)
    assert (done.returncode, "engines.scripted-careful.planned" in done.stdout) == (1, True)


def test_init_writes_a_study_that_reads_its_sample(tmp_path):
    starter.write(tmp_path, None, None)
    study = read_settings(tmp_path / "study.toml", PanelStudy)
    assert len(read_items(tmp_path / study.items, study.design())["test"]) == 6
    with pytest.raises(UserError, match="exists already"):
        starter.write(tmp_path, None, None)


def test_init_fits_the_users_table_and_shows_only_its_text(tmp_path):
    items = tmp_path / "my tickets.csv"
    items.write_text(
        'Ticket ID;Body;Team;Hint\n1;It broke again today;"Te""ch";t\n2;Where is my money;Billing;b\n'
    )
    with pytest.raises(UserError, match="--gold"):
        starter.write(tmp_path, items, None)
    starter.write(tmp_path, items, "team")
    study = read_settings(tmp_path / "study.toml", PanelStudy)
    assert (study.state, study.questions["label"].labels) == (("Body",), ("Billing", 'Te"ch'))


@pytest.mark.parametrize(
    "rows",
    [
        "text,label,source\nIt broke,a,web\nWhere is it,b,web",
        "customer_id,text,label\n1,It broke,a\n1,Where is it,b",
        "label,text\na,It broke\nb,Where is it",
    ],
)
def test_init_takes_neither_prose_nor_the_answer_nor_a_repeated_value_as_the_id(tmp_path, rows):
    (items := tmp_path / "items.csv").write_text(rows)
    starter.write(tmp_path, items, None)
    study = read_settings(tmp_path / "study.toml", PanelStudy)
    assert [item.id for item in read_items(items, study.design())["test"]] == ["1", "2"]


@pytest.mark.parametrize("pair", [("first", "second"), ("Response A", "Response B"), ("output1", "output2")])
def test_init_shows_engines_both_answers_of_a_pair_and_their_question(tmp_path, pair):
    rows = [
        {
            "question": f"{n} and {n}?",
            pair[0]: f"{2 * n}",
            pair[1]: f"It may well be {n}.",
            "label": n % 2 + 1,
        }
        for n in range(12)
    ]
    (items := tmp_path / "plain.json").write_text(json.dumps([row | {"hint": "a b"} for row in rows]))
    starter.write(tmp_path, items, None)
    assert read_settings(tmp_path / "study.toml", PanelStudy).state == ("question", *pair)
