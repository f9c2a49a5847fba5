import json

import pyarrow
import pyarrow.parquet
import pytest

from contracts.errors import UserError
from jev_eval.panel.config import PanelDesign
from jev_eval.panel.items import read_items
from jev_eval.panel.requests import requests

CHOICE = {"type": "choice", "instructions": "Which?", "criteria": {"a": None, "b": None}}
SCORE = {"type": "score", "instructions": "How good?", "criteria": ["bad", "good"]}


@pytest.fixture
def read(tmp_path):
    def reader(content, name="items.csv", **more):
        design = PanelDesign.model_validate(
            {"name": "s", "state": ["text"], "questions": {"q": CHOICE}} | more
        )
        if content:
            (tmp_path / name).write_text(content)
        splits = read_items(tmp_path / name, design)
        return splits, requests(design, "test", splits["test"])

    return reader


def test_every_format_gives_the_same_items(read, tmp_path):
    rows = [{"id": "007", "text": "x", "gold": "a"}, {"id": "1e3", "text": "y", "gold": "b"}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "items.parquet")
    saved, _ = read("\ufeffMy items\r\n\r\nID;Text;Gold\r\n007;x;A\r\n;;\r\n1e3; y ;b \r\n")
    assert saved == read("\n".join(map(json.dumps, rows)), "items.jsonl")[0] == read("", "items.parquet")[0]
    assert [item.id for item in saved["test"]] == ["007", "1e3"]


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        ("id,text,gold\n1,x,a\n1,y,b\n", {}, "line 3: duplicate id"),
        ("id,txt,gold\n1,x,a\n", {}, 'no column "text"'),
        ("id,text,gold\n1,x,c\n", {}, "line 2.*not one of a, b"),
        ("id,text,gold\n1,x,\n", {}, "gold is empty"),
        ("id,text,gold\n1,,a\n", {}, "nothing to judge"),
        ("id,text,gold\n1,x,a\n", {"state": ["text", "Gold"]}, "shows the engines the right answers"),
        ("id,text,gold,split\n1,x,a,train\n", {}, "neither selection nor test"),
        ("id,text,gold,split\n1,x,a,selection\n", {}, "no item for the test"),
        ("id,text,gold,split\n1,x,a,selection\n2,x,a,test\n", {}, "line 3.*but not a split"),
        ("id,text,gold,f,cluster\n1,x,a,f,c\n2,y,a,f,d\n", {"columns": {"family": "f"}}, "two clusters"),
    ],
)
def test_a_mistake_is_named(read, content, more, message):
    with pytest.raises(UserError, match=message):
        read(content, **more)


def test_a_selection_takes_whole_clusters(read):
    splits, _ = read(
        "id,text,gold,cluster\n" + "".join(f"{n},t{n},a,c{n % 10}\n" for n in range(40)), selection=0.3
    )
    assert [len({item.cluster for item in items}) for items in splits.values()] == [3, 7]


def test_a_pool_is_shown_in_both_orders_without_its_ids(read):
    content = "id,text,gold,p\nbest,x,1,p\nworst,y,0,p\n"
    _, asked = read(content, questions={"q": SCORE}, columns={"pool": "p"})
    assert [request.state()["candidates"]["c0"] for request in asked] == [{"text": "x"}, {"text": "y"}]
    assert list(asked[0].questions()) == ["c0_q", "c1_q"]


def test_a_family_is_one_request_with_each_items_own_options(read):
    _, (asked,) = read(
        "id,text,gold,f,o\n1,x,A-1,f,A-1|A-2\n2,y,b,f,\n", columns={"family": "f", "options": {"q": "o"}}
    )
    assert [question.labels for question in asked.questions().values()] == [
        ("A-1", "A-2", "a", "b"),
        ("a", "b"),
    ]


def test_each_variant_changes_only_its_own_thing(read):
    stability = {"variants": ["repeat", "reordered", "paraphrase"], "paraphrases": {"q": "What?"}}
    _, asked = read("id,text,gold\n1,x,a\n", stability=stability)
    seen = [
        (request.questions()["q"].instructions, "".join(request.questions()["q"].labels)) for request in asked
    ]
    assert seen == [("Which?", "ab"), ("Which?", "ab"), ("Which?", "ba"), ("What?", "ab")]
