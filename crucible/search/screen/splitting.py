"""Cuts a proposal into edits that can be switched on and off one by one.

Prose is cut between list items, paragraphs and whole lines, and Python between top-level statements that do
not name each other. What may belong together stays together. A wrong cut costs episodes, never a wrong KEEP.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from crucible.search.screen.weave import Hunk, Weave

MAX_EDITS = 8
"""Of one proposal. Past that, neighbouring parts share an edit."""

_PROSE = {"", ".md", ".mdx", ".mdc", ".markdown", ".txt", ".rst", ".prompt"}
_BULLET = re.compile(r"[-*+•]\s")
_HEADING = re.compile(r"#+\s")
_CONTINUES = re.compile(r"\s|\d+[.)]\s|\||>|={3}|-{3}")
_BRACKETS = (r"[(\[{]|<[A-Za-z][^<>/]*>", r"[)\]}]|</[A-Za-z][^<>]*>")
_FENCES = ("```", "~~~")
_WRAPPED_AT = 60


class _Part(NamedTuple):
    hunk: Hunk
    offers: frozenset[str] = frozenset()
    needs: frozenset[str] = frozenset()
    """Parts stay together if one offers something that the other offers or needs."""


def split(files: Mapping[str, tuple[str, str]]) -> list[tuple[int, Hunk]]:
    """The hunks that turn each old text into the new one, in order, each with the index of its edit."""
    parts = [part for path, (old, new) in sorted(files.items()) for part in _parts(path, old, new)]
    groups = list(range(len(parts)))
    offered = {name: at for at, part in enumerate(parts) for name in part.offers}
    for at, part in enumerate(parts):
        for name in (part.offers | part.needs) & offered.keys():
            kept, joined = sorted((groups[at], groups[offered[name]]))
            groups = [kept if group == joined else group for group in groups] if kept != joined else groups
    ranks = {group: rank for rank, group in enumerate(sorted(set(groups)))}
    count = min(len(ranks), MAX_EDITS)
    return [
        (ranks[group] * count // len(ranks), part.hunk) for group, part in zip(groups, parts, strict=True)
    ]


def combined(path: str, base: str, first: str, second: str) -> str | None:
    """Two changes of one file's content together, or None if they overlap. What both insert stands once."""
    weave = Weave(base + "\n")
    ours, theirs = (
        [part.hunk for part in _parts(path, base + "\n", text + "\n")] if text != base else []
        for text in (first, second)
    )
    for hunk in ours:
        weave.add(1, hunk, set())
    if any(weave.add(2, hunk, set()) for hunk in theirs if hunk not in ours):
        return None
    return weave.text({1, 2})[:-1]


def paragraphs(path: str, text: str) -> Iterator[Hunk]:
    """A hunk that removes each paragraph, list item or line of prose. Headings stay."""
    lines, fenced, bodies = lines_of(text[:-1] + "\n" * (not text.endswith("\n\n"))), False, [list[int]()]
    for at, line in enumerate(lines if _is_prose(path, text) else ()):
        fenced ^= line.lstrip().startswith(_FENCES)
        if _HEADING.match(line) and not fenced:
            bodies.append([])
        elif bodies[-1] or line.strip():
            bodies[-1].append(at)
    offsets = [0, *accumulate(map(len, lines))]
    for body in filter(None, bodies):
        for start, end in pairwise([*units([lines[at] for at in body]), len(body)]):
            first, last = offsets[body[0] + start], offsets[body[0] + end]
            yield Hunk(path, first, last, "\n" * (last == len(text)))  # An empty text would mean no file.


def _is_prose(path: str, text: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _PROSE and not text.startswith(("#!", '{"', "{\n", "[\n"))


def lines_of(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n", text)


def units(lines: Sequence[str]) -> list[int]:
    """The lines at which a piece of prose begins that can stand without the one before it."""
    starts, introduced, depth, fenced, previous = [0], "", 0, False, ""
    for at, line in enumerate(lines):
        if not line.strip():
            continue
        gap = at > 0 and not lines[at - 1].strip()
        if previous and not fenced and depth <= 0 and _begins(line, previous, gap, introduced):
            starts.append(at)
            introduced, depth = "", 0
        if _HEADING.match(line) and not fenced:
            introduced = "section"
        elif line.rstrip().endswith(":") and not (introduced or fenced):
            introduced = "list"
        fenced ^= line.lstrip().startswith(_FENCES)
        depth, previous = depth + _depth(line), line.rstrip()
    return starts


def _begins(line: str, previous: str, gap: bool, introduced: str) -> bool:
    """What follows a heading or a line such as "Never:" may mean the opposite without it."""
    if _HEADING.match(line):
        return not _HEADING.match(previous)
    if introduced == "section" or _CONTINUES.match(line) or previous.endswith((":", ",")):
        return False
    if introduced:
        return gap and not _BULLET.match(line)
    wrapped = len(previous) >= _WRAPPED_AT and not previous.endswith((".", "!"))
    return gap or bool(_BULLET.match(line)) or not (wrapped or previous.endswith("?"))


def _depth(text: str) -> int:
    opened, closed = (len(re.findall(brackets, text)) for brackets in _BRACKETS)
    return opened - closed


def _parts(path: str, old: str, new: str) -> Iterator[_Part]:
    before, after = lines_of(old), lines_of(new)
    offsets = [0, *accumulate(map(len, before))]
    blocks = _blocks(before, after)
    if not (old and new):  # Whatever names a new or a deleted file depends on it.
        yield _Part(Hunk(path, 0, len(old), new), frozenset({PurePosixPath(path).stem, " code"}), _words(new))
    elif _is_prose(path, old):
        hunks = [
            hunk
            for start, end, first, last in blocks
            for hunk in _prose(path, offsets[start], before[start:end], after[first:last])
        ]
        if 2 * sum(hunk.end - hunk.start for hunk in hunks if hunk.text) > len(old):  # A rewrite stays whole.
            start, end = hunks[0].start, hunks[-1].end
            hunks = [Hunk(path, start, end, new[start : len(new) - (len(old) - end)])]
        yield from _with_ties(old, hunks)
    else:
        statements = (_statements(old), _statements(new)) if path.endswith(".py") else (None, None)
        for start, end, first, last in blocks:
            hunk = Hunk(path, offsets[start], offsets[end], "".join(after[first:last]))
            words = _words(old[hunk.start : hunk.end] + hunk.text)
            if statements[0] is None or statements[1] is None:
                yield _Part(hunk, frozenset({" code"}), words)
            else:
                touched = [*statements[0][start:end], *statements[1][first:last]]
                offers = frozenset[str]().union(*(names for names, _ in touched))
                yield _Part(hunk, offers, words.union({" code"}, *(names for _, names in touched)))


def _blocks(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int, int]]:
    """The ranges of lines that differ. A blank line that happens to match does not cut an insertion."""
    blocks: list[tuple[int, int, int, int]] = []
    for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "insert" and blocks and blocks[-1][0] == blocks[-1][1]:
            place, _, begun, _ = blocks[-1]
            between = old[place:start]
            if not "".join(between).strip() and new[last - len(between) : last] == between:
                blocks[-1] = place, place, begun, last - len(between)
                continue
        if tag != "equal":
            blocks.append((start, end, first, last))
    return blocks


def _prose(path: str, at: int, old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """One block of changed lines."""
    if not old or not new:
        starts = units(old or new)
    elif len(old) != len(new):
        starts = [0]
    elif all(map(_grown, old, new)):
        starts = list(range(len(old)))
    else:
        starts = sorted(set(units(old)) & set(units(new)))
    for start, end in pairwise([*starts, None]):
        was, now = "".join(old[start:end]), "".join(new[start:end])
        if grown := _grown(was, now):
            yield Hunk(path, at + grown[0], at + grown[0], grown[1])
        elif was != now:
            yield Hunk(path, at, at + len(was), now)
        at += len(was)


def _grown(old: str, new: str) -> tuple[int, str] | None:
    """The place and the words that were put in after some word, if that is all that happened to it."""
    added, same = len(new) - len(old), sum(takewhile(bool, map(str.__eq__, old, new)))
    ends = [word.end() for word in re.finditer(r"\S(?=\s)", old) if word.end() <= same]
    if added > 0 and ends and new[(place := ends[-1]) + added :] == old[place:] and new[place].isspace():
        return place, new[place : place + added]
    return None


def _with_ties(old: str, hunks: Sequence[Hunk]) -> Iterator[_Part]:
    """A moved line ties its two ends together, and so do a bracket, a fence and a numbered list."""
    for hunk in hunks:
        removed = old[hunk.start : hunk.end]
        ties = {f" {line.strip()}" for line in lines_of(removed) if line.strip()}
        if (
            _depth(removed) != _depth(hunk.text)
            or (removed + hunk.text).count("```") % 2
            or (re.search(r"(?m)^\d+[.)]\s", hunk.text) and re.search(r"(?m)^\d+[.)]\s", removed))
        ):
            ties.add(f" {hunk.path}")
        if re.search(r"\{\w+\}|\$\w", removed + hunk.text):  # Code may have to fill in a placeholder.
            needs = {" code", *re.findall(r"(?<=[{$])\w+", removed + hunk.text)}
        else:
            needs = set()
        needs |= {f" {line.strip()}" for line in hunk.text.split("\n")}
        yield _Part(hunk, frozenset(ties), frozenset(needs))


def _statements(source: str) -> list[tuple[frozenset[str], frozenset[str]]] | None:
    """For each line of Python, the names that its top-level statement binds and those that it mentions."""
    try:
        body = ast.parse(source.removeprefix("\ufeff")).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    lines = lines_of(source)
    found = [(frozenset[str](), frozenset[str]())] * len(lines)
    for node in body:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
        words = _words("".join(lines[first : node.end_lineno]))
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                binds = frozenset({node.name})
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                binds = frozenset({name})
            case _:
                binds = words | {" statement"}
        found[first : node.end_lineno] = [(binds, words)] * len(lines[first : node.end_lineno])
    return found


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))
