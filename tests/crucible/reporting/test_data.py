import base64
import csv
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pyarrow import parquet

from contracts.errors import UserError
from crucible.reporting.data import json_rows, select
from crucible.reporting.sources import open_campaign
from crucible.reporting.warehouse import TABLES, open_warehouse
from tests.support.campaigns import MARKER, World

FIGURES = "baseline_mean", "candidate_mean", "improvement", "lower", "upper", "level", "p_value", "arms"


def rows(world, sql):
    with select([world.campaign.home], sql) as result:
        return [json.loads(row) for row in json_rows(result)]


def test_the_episodes_are_those_that_the_evaluator_played(sealed):
    played = [row for row in sealed.played() if MARKER not in row["task"]]
    done = sealed.cli("query", "SELECT task, seed, reward, cost_usd FROM episodes;", "--json")
    answers = [
        (row, row["answer"].get("reward"), row["answer"].get("usage", {}).get("cost_usd")) for row in played
    ]
    assert json.loads(done.stdout) == [
        {"task": row["task"], "seed": row["seed"], "reward": reward, "cost_usd": cost}
        for row, reward, cost in answers
    ]


def test_the_attempts_agree_with_status_and_keep_nulls(sealed):
    found = rows(sealed, "FROM attempts")
    for row, attempt in zip(found, sealed.campaign.status()["attempts"], strict=True):
        hidden = set(FIGURES) if row["stopped_early"] else set()
        assert all(row[key] == attempt[key] for key in (row.keys() & attempt.keys()) - hidden)
        assert all(row[key] is None and attempt[key] is not None for key in hidden)
    assert found[0]["level"] == 0.9 == rows(sealed, "FROM seal")[0]["level"]
    assert [row["stopped_early"] for row in found] == [False, True, None, None]
    assert (found[0]["cost_usd"], found[2]["cost_usd"], found[0]["producer_cost_usd"]) == (6.0, None, None)


def test_sealed_results_are_only_totals_in_every_output(sealed, tmp_path):
    written = sealed.campaign.export(tmp_path)["files"]
    document = sealed.campaign.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    packed = gzip.decompress(base64.b64decode(re.search(r'id="bulk">(.*?)<', page)[1])).decode()
    assert '["user", "t1"]' in packed and '""t1""' in (tmp_path / "trajectories.csv").read_text()
    texts = [json.dumps(document), page, packed]
    texts += [
        str(parquet.read_table(name).to_pylist()) if name.endswith("parquet") else Path(name).read_text()
        for name in written
    ]
    assert len(texts) >= 9 and not any(MARKER in text for text in texts)
    assert rows(sealed, "SELECT decision, pairs, episodes FROM seal") == [
        {"decision": "ELIGIBLE", "pairs": 6, "episodes": 12}
    ]
    statement = json.loads((tmp_path / "seal.intoto.json").read_text())
    assert statement["predicate"]["decision"] == "ELIGIBLE"
    with (tmp_path / "attempts.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["summary"].startswith("'=1+1")


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT rewrd FROM episodes", "reward"),
        ("", "one SELECT"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("DELETE FROM episodes", "read-only"),
        ("COPY attempts TO 'copy.csv'", "read-only"),
        ("FROM read_text('{sealed}')", "reads no file"),
        ("SELECT CASE WHEN range < 400000 THEN 1 ELSE error('late') END FROM range(500000)", "late"),
    ],
)
def test_a_query_that_cannot_run_says_why(sealed, sql, said):
    with pytest.raises(UserError, match=said):
        rows(sealed, sql.format(sealed=sealed.folder / "sealed.jsonl"))


def test_every_value_becomes_json(sealed):
    (row,) = rows(sealed, "SELECT 'nan'::DOUBLE a, 0.5 b, DATE '2000-01-02' c, MAP {'k': [1]} d")
    assert row == {"a": None, "b": 0.5, "c": "2000-01-02", "d": {"k": [1]}}


def test_rows_for_people_show_null_as_a_dash_and_obey_no_escape(sealed):
    text = sealed.cli("query", "SELECT improvement, summary FROM attempts WHERE number = 4").stdout
    assert text.splitlines()[2].startswith("–") and "\x1b" not in text and text.endswith("(1 row)\n")


def test_frames_keep_nulls(sealed):
    assert sealed.campaign.attempts()["improvement"].isna().tolist() == [False, True, True, True]


def test_frames_name_their_extra(sealed, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(UserError, match=r"pip install .*'pandas>="):
        sealed.campaign.episodes()


def test_a_campaign_that_has_not_started_has_no_tables(tmp_path):
    with pytest.raises(UserError, match="crucible search"):
        World.make(tmp_path, [{}]).campaign.export(tmp_path / "out")


def test_the_manual_names_every_column(sealed):
    manual = set(re.findall(r"`(\w+)`", (Path(__file__).parents[3] / "docs" / "reports.md").read_text()))
    with open_campaign(sealed.campaign.home) as source, open_warehouse([source]) as db:
        assert {column for name in TABLES for column in db.table(name).columns} <= manual


def test_ctrl_c_ends_a_long_query_in_python(sealed):
    script = """
import crucible, signal
campaign = crucible.Campaign()
campaign.attempts()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(4):  # It depends on which of DuckDB's threads has the work.
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.6)
        campaign.query("SELECT sum(hash(a.range * b.range)) FROM range(9999999) a, range(9999999) b")
    except KeyboardInterrupt:
        pass
"""
    subprocess.run([sys.executable, "-c", script], cwd=sealed.repo, timeout=60, check=True)


def test_trajectories_are_queried_and_lose_a_key_that_was_stored(vetoed, monkeypatch):
    sql = "SELECT trajectory ->> '$[0].content' task, trajectory ->> '$[2].content' step FROM trajectories"
    monkeypatch.setenv("LATER_API_KEY", "x" * 900)
    assert {"task": "t5", "step": "step 0 [redacted]"} in rows(vetoed, sql)


def test_an_attempt_pays_for_the_screening_before_it(screened):
    sql = "SELECT count(*) AS episodes, count(edits) AS mixes FROM episodes"
    ((attempt,), (played,)) = rows(screened, "FROM attempts"), rows(screened, sql)
    assert 0 < played["mixes"] < attempt["episodes"] == played["episodes"]
    assert len(rows(screened, "FROM edits")) == 3
