"""An assay on a real repository, with a checkout whose files a test may change, as a candidate would."""

from contextlib import closing
from functools import cache

import pytest

from actor.sandbox import pick
from artifacts.checkout import Checkout
from artifacts.repository import Repository
from assays import kinds
from assays.isolation import files
from assays.protocol import Case, Episode, Site
from tests.support.repos import make_repo

WAYS = {
    "layers": "auto",
    "own launcher": "namespaces",
    "copies": "auto",
    "sandlock": "sandlock",
    "none": "none",
}
every_way = pytest.mark.parametrize("way", WAYS)
confined = pytest.mark.parametrize("way", [way for way in WAYS if way != "none"])
in_place = pytest.mark.parametrize("way", ["layers", "copies"])
working = cache(pick)


class Arms:
    def __init__(self, folder, way, stack, monkeypatch):
        self.folder, self.way, self.stack = folder, way, stack
        self.repo = folder / "repo"
        self.scratch = self.repo / ".git/scratch"
        self.checkout = self.scratch / "arm"
        if way == "copies":
            # As where the kernel refuses the layers.
            monkeypatch.setattr(files, "LAYERS", ("sh", "-c", "exit 1"))

    def commit(self, texts):
        make_repo(self.repo, texts)
        return self

    def assay(self, config, edits=None, surface=("policy.md",)):
        """With `assay.ask(**task)` for the outcome of one episode."""
        with closing(Repository(self.repo)) as repository:
            Checkout(repository, self.checkout).show(repository.resolve("HEAD"))
        for name, text in (edits or {}).items():
            (self.checkout / name).unlink() if text is None else (self.checkout / name).write_text(text)
        site = Site(
            self.repo, self.repo, self.scratch, (self.repo / ".git",), surface, working(WAYS[self.way])
        )
        assay = self.stack.enter_context(closing(kinds.build(config, site)))
        assay.played = lambda stage="train", seed=7, **task: assay.play(
            self.checkout, Episode("c", stage, Case("t", "t", "h", task), 1, seed)
        )
        assay.ask = lambda **task: assay.played(**task).outcome
        return assay


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
