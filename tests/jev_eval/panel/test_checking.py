import json

import pytest

from artifacts.chained import Chain
from artifacts.public import file_hash
from contracts.errors import RecordError, UserError
from jev_eval import studies
from tests.support.model_server import Response, error, text
from tests.support.studies import MARKER, edit, jev_answer, llm_answer, number_in
from tests.support.systemone_server import answers, choice


@pytest.fixture
def done(lab):
    lab.write(top="selection = 0.4\nthresholds = { jev = 0.9 }")
    lab.run(freeze=True)
    return lab


def rechained(folder, change):
    """Rewrite the journal with hashes that hold."""
    path, root = folder / "journal.jsonl", file_hash(folder / "frozen-study.json")
    Chain(path, root).write(change(list(Chain(path, root).entries())))


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("results.json", '"correct": 12', '"correct": 11', "engines.llm.correct: stored 11, recomputed 12"),
        ("journal.jsonl", '\\"even\\": 0.9', '\\"even\\": 0.8', "its sha256 differs"),
        ("journal.jsonl", '"type":"call"', '"type":"cal', "not an entry"),
        ("items.test.jsonl", '"parity":"odd"', '"parity":"even"', "items.test.jsonl: frozen-study.json has"),
        ("items.selection.jsonl", "{", "", "items.selection.jsonl"),
        ("frozen-study.json", '"margin": 0.05', '"margin": 0.5', "frozen-study.json was changed"),
        ("frozen-study.json", '"margin"', '"merging"', "damaged"),
    ],
)
def test_a_change_is_named(done, file, old, new, named):
    edit(done.runs / file, old, new)
    assert named in done.problems()
    with pytest.raises(RecordError):
        studies.export(done.runs, done.folder / "public")
    assert not (done.folder / "public").exists()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda entries: entries[:-1], "journal_entries"),
        (lambda entries: [*entries, entries[-1]], "already answered"),
        (lambda entries: [entries[-1], *entries[:-1]], "not planned in the selection split"),
        (
            lambda entries: [e.replace(b'"taus":{"jev":', b'"taus":{"x":') for e in entries],
            "the freeze: taus",
        ),
    ],
)
def test_a_journal_that_breaks_the_protocol_is_named_though_its_hashes_hold(done, change, named):
    rechained(done.runs, change)
    assert named in done.problems()


def test_other_settings_are_labelled_post_hoc(done):
    document = studies.recompute(done.runs, {"margin": 0.3, "sum_tolerance": 0.0})
    assert (document["problems"], document["options"]["margin"]) == ([], 0.05)
    assert (document["post_hoc"]["analysis"], document["post_hoc"]["options"]["margin"]) == ("post hoc", 0.3)


def test_a_public_package_holds_no_text_and_gives_the_same_numbers(lab):
    odd_jev = {
        1: answers({"id": MARKER}, parity=choice(even=0.5, odd=0.4)),
        2: answers(parity=choice(**{MARKER: 1.0})),
        3: error(400, MARKER, "max_tokens_exceeded"),
        4: Response(MARKER.encode() + b"\xff"),
        5: answers(parity=choice(even=0.5, odd=0.5), **{MARKER: 1}),
    }
    odd_llm = {1: text(MARKER), 2: text(MARKER, "length"), 3: error(500, MARKER)}
    lab.jev.answer = lambda request: odd_jev.pop(number_in(request), None) or jev_answer(request)
    lab.llm.answer = lambda request: odd_llm.pop(number_in(request), None) or llm_answer(request)
    source, public = lab.run(), lab.folder / "public"
    files = studies.export(lab.folder, public)["runs"][0]["files"]
    assert not any(MARKER.encode() in path.read_bytes() for path in public.iterdir())
    again = studies.recompute(public, {})
    assert (again["problems"], again["validates_source"]) == ([], False)
    assert again["comparisons"] == source["comparisons"]
    for name, engine in source["engines"].items():
        assert again["engines"][name] | {"identity": None} == engine | {"identity": None}
    assert files["journal.jsonl"]["source_sha256"] == file_hash(lab.runs / "journal.jsonl")
    assert files["journal.jsonl"]["public_sha256"] == file_hash(public / "journal.jsonl")
    (public / "results.json").write_text(json.dumps(json.loads((public / "results.json").read_text())))
    assert "public_sha256" in studies.recompute(public, {})["problems"][0]


def test_text_is_published_on_request_but_never_a_key(lab):
    key = "sk-proj-A1b2C3d4E5f6G7h8I9j0K1l2"
    edit(lab.folder / "items.csv", " 3,", f" 3 {key},")
    lab.run()
    studies.export(lab.runs, lab.folder / "public", with_text=True)
    published = "".join(path.read_text() for path in (lab.folder / "public").iterdir())
    assert f"{MARKER} 3" in published
    assert key not in published


def test_an_export_overwrites_nothing(done):
    with pytest.raises(UserError, match="not empty"):
        studies.export(done.runs, done.folder)
