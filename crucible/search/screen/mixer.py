"""All that screening does with git: it turns a proposal into edits, and a mix of edits into a commit."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from artifacts.objects import FILE, Entry, Object, commit_object
from artifacts.repository import Repository
from attestation.ledger import EditsMade, Json, Proposal
from attestation.screening import draft_ref
from contracts.contract import Contract
from crucible.search.preflight import broken_path_rules
from crucible.search.producers.proposer import one_line
from crucible.search.screen.splitting import split
from crucible.search.screen.weave import Hunk, Weave

EXCERPT_CHARS = 100


class Mixer:
    def __init__(self, repository: Repository, contract: Contract, root: str) -> None:
        """`root` is the commit that no edit has changed."""
        self._repository, self._contract, self._root = repository, contract, root
        self._entries, self._tree, self._date = (
            repository.entries(root),
            repository.tree(root),
            repository.date(root),
        )
        self._weaves: dict[str, Weave] = {}
        self._modes: dict[str, int] = {}
        self._stored: set[str] = set()

    def split(self, proposal: Proposal) -> list[Json]:
        """The edits of a proposal that passed preflight, as `EditsMade` holds them, but for their numbers."""
        changes = self._repository.changes(proposal.base, str(proposal.commit))
        sides = {path: (self._text(old), self._text(new)) for path, old, new in changes}
        olds, hunks, base = {path: old for path, (old, _) in sides.items()}, split(sides), proposal.base
        modes = {path: entry.mode for path, old, new in changes if (entry := new or old)}
        groups: dict[int, list[tuple[int, Hunk]]] = defaultdict(list)
        for place, (index, hunk) in enumerate(hunks):
            groups[index].append((place, hunk))
        edits: list[Json] = []
        objects: list[Object] = []
        for _, group in sorted(groups.items()):
            own = [hunk for _, hunk in group]
            texts = {hunk.path: olds[hunk.path] for hunk in own}
            for path, start, end, text in reversed(own):
                texts[path] = texts[path][:start] + text + texts[path][end:]
            named = len(groups) == 1 and proposal.summary != f"Edit {', '.join(sorted(olds))}"
            title = proposal.summary if named else _described(own, olds)
            objects += _objects(self._repository, self._repository.tree(base), texts, modes)
            objects.append(commit_object(objects[-1].sha, base, title, self._date))
            edits.append(
                {
                    "summary": title,
                    "commit": objects[-1].sha,
                    "change": Object("blob", repr([_change(hunk, olds) for hunk in own]).encode()).sha,
                    "hunks": [[place, modes[hunk.path], *hunk] for place, hunk in group],
                }
            )
        self._store(objects)
        self._pin(edit["commit"] for edit in edits)
        return edits

    def add(self, entry: EditsMade) -> dict[int, set[int]]:
        """Take in the edits of one proposal. Returns the earlier edits that each overlaps."""
        overlaps: dict[int, set[int]] = {edit["number"]: set() for edit in entry.edits}
        hunks = sorted((*hunk, edit["number"]) for edit in entry.edits for hunk in edit.get("hunks", ()))
        for _, mode, path, start, end, text, number in hunks:
            if path not in self._weaves:
                self._weaves[path] = Weave(self._text(self._entries.get(path)))
            self._modes.setdefault(path, mode)
            found = self._weaves[path].add(number, Hunk(path, start, end, text), set(entry.on))
            overlaps[number] |= found - overlaps.keys()
        return overlaps

    def commits(self, mixes: Sequence[Set[int]]) -> list[str]:
        """A child of the root for each mix. The same mix always gives the same commit."""
        made = [self._commit(mix, self._root, f"Mix of edits {sorted(mix)}") for mix in mixes]
        self._store([each for objects in made for each in objects])
        return [objects[-1].sha for objects in made]

    def candidate(self, edits: Set[int], head: str, message: str) -> Proposal:
        """These edits as one child of the head. Each has passed preflight, so their total size is free."""
        *trees, commit = objects = self._commit(edits, head, message)
        self._store(objects)
        broken = broken_path_rules(self._repository.changes(head, commit.sha), self._contract)
        codes = [code for code, _ in broken] + ["no_change"] * (trees[-1].sha == self._repository.tree(head))
        return Proposal(
            number=0,
            base=head,
            commit=commit.sha,
            tree=trees[-1].sha,
            violations=tuple(dict.fromkeys(codes)),
            summary=one_line(message.partition("\n")[0]),
        )

    def publish(self, draft: str) -> None:
        """The ref has no authority, so it simply follows the ledger."""
        name = draft_ref(self._contract.campaign)
        if (old := self._repository.ref(name)) != draft:
            self._repository.update_refs([(name, draft, old)])

    def _commit(self, edits: Set[int], parent: str, message: str) -> list[Object]:
        texts = {path: weave.text(edits) for path, weave in self._weaves.items()}
        objects = _objects(self._repository, self._tree, texts, self._modes)
        return [*objects, commit_object(objects[-1].sha, parent, message, self._date)]

    def _text(self, entry: Entry | None) -> str:
        return (
            self._repository.read_object(entry.sha).decode(errors="surrogateescape") + "\n" if entry else ""
        )

    def _store(self, objects: Sequence[Object]) -> None:
        if new := {sha: each for each in objects if (sha := each.sha) not in self._stored}:
            self._repository.write_objects(list(new.values()))
            self._stored |= new.keys()

    def _pin(self, commits: Iterable[str]) -> None:
        folder = f"refs/crucible/edits/{self._contract.campaign}/"
        if missing := set(commits) - set(self._repository.refs(folder).values()):
            self._repository.update_refs([(folder + commit, commit, None) for commit in sorted(missing)])


def _objects(
    repository: Repository, tree: str, texts: Mapping[str, str], modes: Mapping[str, int]
) -> list[Object]:
    """The blobs and trees that put these texts into a tree. Its new root comes last."""
    blobs = {
        path: Object("blob", text[:-1].encode(errors="surrogateescape"))
        for path, text in texts.items()
        if text
    }
    entries = {
        path: Entry(modes.get(path, FILE), blobs[path].sha) if path in blobs else None for path in texts
    }
    return [*blobs.values(), *repository.edited_trees(tree, entries)]


def _change(hunk: Hunk, olds: Mapping[str, str]) -> tuple[str, str, str]:
    """What makes two hunks the same, though other edits have moved them apart."""
    old = olds[hunk.path]
    return hunk.path, old[old.rfind("\n", 0, hunk.start) + 1 : hunk.end], hunk.text


def _described(hunks: Sequence[Hunk], olds: Mapping[str, str]) -> str:
    path, start, end, text = next((hunk for hunk in hunks if hunk.text.strip()), hunks[0])
    verb = "Remove" if not text.strip() else "Write" if end > start else "Add"
    if before := olds[path][olds[path].rfind("\n", 0, start) + 1 : start]:
        verb = f"Add to “{textwrap.shorten(before, 45, placeholder='…')}”"
    words = " ".join((text if text.strip() else olds[path][start:end]).split()).lstrip("-*+•| ")
    excerpt = words if len(words) <= EXCERPT_CHARS else words[: EXCERPT_CHARS - 1] + "…"
    more = f" (and {len(hunks) - 1} more)" if len(hunks) > 1 else ""
    return one_line(f"{verb}: {excerpt}{more}" if excerpt else f"Change blank lines in {path}")
