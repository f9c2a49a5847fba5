import csv
import json

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from assays.command.tasks import read_cases
from contracts.errors import UserError


def cases(folder, name, text, **options):
    (folder / name).write_text(text)
    return read_cases(folder / name, **options)


def test_jsonl_fields_reach_the_evaluator_unchanged(tmp_path):
    task = {"id": 7, "Question": " a\u2028b ", "gold": [1, None]}
    (case,) = cases(tmp_path, "t.jsonl", json.dumps(task, ensure_ascii=False))
    assert (case.id, case.family, case.fields) == ("7", "7", task)


def test_csv_fields_come_in_both_spellings(tmp_path):
    (case,) = cases(tmp_path, "t.csv", "ID,Family,Question\n007,f,why\n")
    assert (case.id, case.family, case.fields["Question"], case.fields["question"]) == (
        "007",
        "f",
        "why",
        "why",
    )


def test_content_survives_renaming_regrouping_and_a_spreadsheet(tmp_path):
    (first,) = cases(tmp_path, "t.jsonl", '{"id": "a", "q": "wh\xe9 y", "n": 1.5, "ok": true, "note": null}')
    same, other = cases(
        tmp_path, "t.csv", "OK;N;Q;Family;ID;note\nTRUE;1,5;whe\u0301\xa0y;f;b;\nTRUE;1,5;how;f;c;\n"
    )
    assert first.content == same.content != other.content


def test_a_task_with_no_other_field_is_its_id(tmp_path):
    a, b = cases(tmp_path, "t.csv", "id,family\na,f\nb,f\n")
    assert cases(tmp_path, "t.jsonl", '{"id": "a"}')[0].content == a.content != b.content


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)


@given(scalars | st.text(st.characters(min_codepoint=32, codec="utf-8")) | st.lists(scalars))
def test_any_value_hashes_the_same_in_csv_and_jsonl(tmp_path_factory, value):
    folder = tmp_path_factory.mktemp("tasks")
    with (folder / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("id", "x"), ("a", json.dumps(value) if isinstance(value, list) else value)]
        )
    (case,) = cases(folder, "t.jsonl", json.dumps({"id": "a", "x": value}))
    assert read_cases(folder / "t.csv")[0].content == case.content


@pytest.mark.parametrize(
    "second", ['{"id": "MARKER"}', '{"id": ["MARKER"]}', '{"id": MARKER}', '{"MARKER": 1}']
)
def test_an_error_in_a_sealed_file_gives_only_the_line(tmp_path, second):
    with pytest.raises(UserError, match="line 2") as caught:
        cases(tmp_path, "t.jsonl", f'{{"id": "MARKER"}}\n{second}\n', private=True)
    assert "MARKER" not in str(caught.value)


@given(st.lists(st.text(' \t\r\n",;|a\xa0\u2028`'), min_size=2, max_size=2), st.sampled_from(",;\t|"))
def test_text_arrives_exactly_as_saved_in_every_format(tmp_path_factory, texts, separator):
    folder, task = tmp_path_factory.mktemp("tasks"), {"first": texts[0], "id": "a", "last": texts[1]}
    with (folder / "t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([task, task.values()])
    (folder / "t.jsonl").write_text(json.dumps(task, ensure_ascii=False))
    parquet.write_table(pyarrow.Table.from_pylist([task]), folder / "t.parquet")
    for name in "t.csv", "t.jsonl", "t.parquet":
        assert read_cases(folder / name)[0].fields == task


def test_spaces_that_only_lay_out_a_csv_file_are_no_part_of_a_task(tmp_path):
    assert cases(tmp_path, "t.csv", "id, q\na, why\n")[0].fields["q"] == "why"
    assert cases(tmp_path, "t.csv", 'id,q,r\na, " b, c", d\n')[0].fields == {
        "id": "a",
        "q": " b, c",
        "r": " d",
    }


def test_indents_and_line_ends_leave_the_hash_of_a_stored_pack_as_it_was(tmp_path):
    (case,) = cases(tmp_path, "t.csv", 'id,q,r\na,  b,"c\rd\r\r\ne"\n')
    assert case.content == "12e4720a59380df1fa553a9943f03890c279ab1f6aaa2426c5e15057748b0fd2"
