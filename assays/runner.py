"""Where episodes are played: one checkout for each commit, built from git objects."""

from collections.abc import Callable, Collection
from typing import Protocol

from artifacts.checkout import Checkout
from artifacts.objects import Objects
from assays.protocol import Assay, Episode, Played, Site


class EpisodeRunner(Protocol):
    def check(self, commit: str) -> None:
        """Raise `UserError` if this commit could not be measured. Spends nothing."""

    def prepare(self, *commits: str) -> None:
        """Make ready to play these commits, and no others. No episode is in flight."""

    def play(self, episode: Episode) -> Played: ...


class LocalRunner:
    def __init__(
        self, assay: Assay, repository: Objects, site: Site, omit: Callable[[str], Collection[str]]
    ) -> None:
        """`omit` names the sealed files of a commit. They lie outside the surface, so any commit will do."""
        self._assay, self._repository, self._site, self._omit = assay, repository, site, omit
        self._checkouts: list[Checkout] = []
        self._shown: dict[str, Checkout] = {}

    def check(self, commit: str) -> None:
        self.prepare(commit)
        self._assay.check(self._shown[commit].path)

    def prepare(self, *commits: str) -> None:
        """A checkout that is no longer needed takes the next commit, and only the difference is written."""
        missing = [commit for commit in dict.fromkeys(commits) if commit not in self._shown]
        for commit in missing:
            if stale := next((old for old in self._shown if old not in commits), None):
                checkout = self._shown.pop(stale)
                self._assay.release(checkout.path)
            else:
                folder = self._site.scratch / f"arm-{len(self._checkouts)}"
                self._checkouts.append(checkout := Checkout(self._repository, folder, self._omit(commit)))
            checkout.show(commit)
            self._shown[commit] = checkout

    def play(self, episode: Episode) -> Played:
        return self._assay.play(self._shown[episode.commit].path, episode)
