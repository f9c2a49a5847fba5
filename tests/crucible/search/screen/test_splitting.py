import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crucible.search.screen.splitting import MAX_EDITS, combined, split
from crucible.search.screen.weave import Weave

START = "# Policy\n\n"
START += "Be kind to the customer.\n\n- Check the order.\n- Ask for an id.\n\nSay goodbye at the end.\n"


class File:
    """One file, and proposals that each give its whole new text."""

    def __init__(self, text=START, path="policy.md"):
        self.path, self.weave, self.overlaps = path, Weave(text + "\n"), {}

    def text(self, *edits):
        return self.weave.text(set(edits))[:-1]

    def propose(self, new, *base):
        first, old = len(self.overlaps) + 1, self.text(*base)
        for index, hunk in split({self.path: (old + "\n", new + "\n")}):
            found = self.weave.add(first + index, hunk, set(base))
            self.overlaps.setdefault(first + index, set()).update(n for n in found if n < first)
        return [number for number in sorted(self.overlaps) if number >= first]


@pytest.mark.parametrize(
    ("added", "count"),
    [
        ("- One.\n- Two.\n  and more\n- Three.\n", 3),
        ("\nA paragraph.\n\nAnother.\n", 2),
        ("refund -> billing\nlost -> cards\n", 2),
        ("\nNever do these:\n- Lie.\n- Swear.\n", 1),
        ("\n## Forbidden\n\n- Lie.\n\n- Swear.\n\n## Wanted\n\n- Help.\n", 2),
        ("1. Greet.\n2. Ask.\n", 1),
        ("```\none\n\ntwo\n```\n", 1),
        ("<example>\none\n\ntwo\n</example>\n", 1),
        ("Q: Where is it?\nA: Here.\n", 1),
        ("A sentence that is so long that whoever wrote it had to wrap it at the\nend of the line.\n", 1),
        ("".join(f"- Rule {n}.\n" for n in range(50)), MAX_EDITS),
    ],
)
def test_added_prose_is_cut_only_where_the_parts_stand_alone(added, count):
    assert len(File().propose(START + added)) == count


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({"kind": "firm", "goodbye": "thanks"}, 2),
        ({"- Check the order.\n": "", "end.\n": "end.\n- Check the order.\n"}, 1),
        ({"Be kind": "<rules>\nBe kind", "end.\n": "end.\n</rules>\n"}, 1),
        ({"kind": "firm", "order": "bill", "an id": "a name", "goodbye": "thanks"}, 1),
    ],
)
def test_moves_brackets_and_rewrites_stay_whole(changes, count):
    new = START
    for before, after in changes.items():
        new = new.replace(before, after)
    assert len(File().propose(new)) == count


@pytest.mark.parametrize(
    ("path", "changes", "count"),
    [
        ("agent.py", {"TRIES = 1": "TRIES = 2", "'hello'": "'hi'"}, 2),
        ("agent.py", {"TRIES = 1": "TRIES = 2", "range(TRIES)": "range(TRIES + 1)"}, 1),
        ("agent.py", {"import os": "import os, re", "'hello'": "re.escape('hi')"}, 1),
        ("agent.js", {"TRIES = 1": "TRIES = 2", "'hello'": "'hi'"}, 1),
    ],
)
def test_code_is_cut_only_between_python_statements_that_do_not_name_each_other(path, changes, count):
    new = old = (
        "import os\n\nTRIES = 1\n\ndef run():\n    return range(TRIES)\n\ndef greet():\n    return 'hello'\n"
    )
    for before, after in changes.items():
        new = new.replace(before, after)
    assert len(File(old, path).propose(new)) == count


@pytest.mark.parametrize(
    ("start", "first", "second", "both"),
    [
        ("a\n", "a\nb\n", "a\nc\n", "a\nb\nc\n"),
        ("a", "a\nb", "a\nc", "a\nb\nc"),
        ("a\r\n", "a\r\nb\r\n", "a\r\nc\r\n", "a\r\nb\r\nc\r\n"),
        ("Be kind.", "Be kind. Be brief.", "Be kind. Be exact.", "Be kind. Be brief. Be exact."),
        ("x: a\r\ny: b\r\n", "x: a | c\r\ny: b\r\n", "x: a | d\r\ny: b\r\n", "x: a | c | d\r\ny: b\r\n"),
    ],
)
def test_insertions_at_one_place_combine(start, first, second, both):
    file = File(start)
    file.propose(first), file.propose(second)
    assert (file.text(1, 2), file.overlaps) == (both, {1: set(), 2: set()})


def test_a_replayed_change_keeps_what_the_head_has_added_beside_it():
    assert combined("a.md", START, START + "- a\n- b\n", START + "- b\n- c\n") == START + "- a\n- b\n- c\n"
    assert combined("a.md", START, START.replace("kind", "firm"), START.replace("kind", "fair")) is None


def test_edits_of_the_same_line_overlap_but_not_an_edit_and_the_one_it_builds_on():
    file = File()
    file.propose(START.replace("kind", "firm"))
    file.propose(START.replace("customer.", "customer. Smile."))
    file.propose(file.text(1).replace("firm", "fair"), 1)
    assert file.overlaps == {1: set(), 2: {1}, 3: set()}
    assert file.text(1, 3) == START.replace("kind", "fair")


texts = st.lists(
    st.sampled_from(["\n", "\n", "\r\n", " ", "- ", "# ", "a", "b.", "c:", "(", "é", "x = 1\n"]), max_size=25
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(texts.map("".join), min_size=4, max_size=4), st.sampled_from(["a.md", "a.py", "a.json"]))
def test_all_edits_of_a_proposal_give_its_text_whatever_else_is_open(versions, path):
    start, adopted, rival, later = versions
    file = File(start, path)
    draft, rivals = file.propose(adopted), file.propose(rival)
    on_top = file.propose(later, *draft)
    assert [file.text(), file.text(*draft), file.text(*rivals), file.text(*draft, *on_top)] == versions
