import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from assays.command.tasks import read_cases
from contracts.errors import UserError
from crucible.cli import app
from crucible.split import split

ROWS = [{"id": f"t{n}", "family": f"f{n // 3}", "ask": f'=say "{n}";\n  Größe 1,5'} for n in range(120)]


def saved(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(file, list(rows[0]), **dialect)
            writer.writeheader()
            writer.writerows(rows)
    return path


def packs(found):
    return {name: read_cases(Path(pack["file"])) for name, pack in found["packs"].items()}


@pytest.mark.parametrize(("name", "dialect"), [("a.csv", {}), ("a.csv", {"delimiter": ";"}), ("a.jsonl", {})])
def test_every_task_lands_unchanged_in_one_pack_with_its_family(tmp_path, name, dialect):
    source = saved(tmp_path / name, ROWS, **dialect)
    done = CliRunner().invoke(app, ["split", str(source), "--json"])
    made = packs(json.loads(done.stdout))
    assert {name: len(cases) for name, cases in made.items()} == {"practice": 24, "train": 60, "sealed": 36}
    assert sorted(case for cases in made.values() for case in cases) == sorted(read_cases(source))
    assert sum(len({case.family for case in cases}) for cases in made.values()) == 40


def test_the_order_of_rows_does_not_matter_and_the_seed_does(tmp_path):
    def sealed(folder, rows, seed):
        found = split(saved(tmp_path / "a.csv", rows), tmp_path / folder, 0.2, 0.3, None, seed)
        return {case.id for case in packs(found)["sealed"]}

    assert sealed("a", ROWS, 0) == sealed("b", ROWS[::-1], 0) != sealed("c", ROWS, 1)


def test_rows_without_ids_get_some_and_copies_stay_together(tmp_path):
    rows = [{"text": f"message {n % 30}", "label": "x"} for n in range(60)]
    made = packs(split(saved(tmp_path / "a.csv", rows), None, 0.2, 0.3, None, 0))
    assert sum(len({case.content for case in cases}) for cases in made.values()) == 30


def test_another_column_may_name_the_family(tmp_path):
    rows = [{"text": f"message {n}", "Customer": f"c{n % 12}"} for n in range(60)]
    found = split(saved(tmp_path / "a.csv", rows), None, 0, 0.3, "customer", 0)
    assert {name: len({case.family for case in cases}) for name, cases in packs(found).items()} == {
        "train": 7,
        "sealed": 5,
    }


@pytest.mark.parametrize(
    ("name", "rows", "sealed", "message"),
    [
        ("train.csv", 120, 0.3, "would be lost"),
        ("a.csv", 20, 0.3, "7 families"),
        ("a.csv", 120, 30, "shares"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, name, rows, sealed, message):
    source = saved(tmp_path / name, ROWS[:rows])
    with pytest.raises(UserError, match=message):
        split(source, None, 0.2, sealed, None, 0)
    assert list(tmp_path.iterdir()) == [source]
