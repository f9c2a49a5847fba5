"""Where episodes are played: one checkout for each arm, built from git objects."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from artifacts.checkout import Checkout
from artifacts.objects import Objects
from assays.protocol import Assay, Episode, Played, Site
from assays.tripwire import Tripwire


class EpisodeRunner(Protocol):
    def check(self, commit: str) -> None:
        """Raise `UserError` if this commit could not be measured. Spends nothing."""

    def prepare(self, baseline: str, candidate: str) -> None:
        """Make ready to play these two commits. No episode is in flight."""

    def play(self, episode: Episode) -> Played: ...


class LocalRunner:
    def __init__(
        self, assay: Assay, repository: Objects, site: Site, omit: Callable[[str], Collection[str]]
    ) -> None:
        """`omit` names the sealed files of a commit. They lie outside the surface, so any commit will do."""
        self._assay, self._repository, self._site, self._omit = assay, repository, site, omit
        self._checkouts: list[Checkout] = []
        self._commits: list[str | None] = [None, None]
        self._tripwires: dict[int, Tripwire] = {}

    def check(self, commit: str) -> None:
        self._show(0, commit)
        self._assay.check(self._checkouts[0].path)

    def prepare(self, baseline: str, candidate: str) -> None:
        self._show(0, baseline)
        self._show(1, candidate)

    def play(self, episode: Episode) -> Played:
        arm = self._commits.index(episode.commit)
        played = self._assay.play(self._checkouts[arm].path, episode)
        return self._tripwires[arm].marked(played) if self._tripwires else played

    def _show(self, arm: int, commit: str) -> None:
        if not self._checkouts:
            omit, scratch = self._omit(commit), self._site.scratch
            self._checkouts = [Checkout(self._repository, scratch / f"arm-{n}", omit) for n in (0, 1)]
            with ThreadPoolExecutor() as threads:  # The other arm is then a small change away.
                list(threads.map(Checkout.show, self._checkouts, [commit] * 2))
        if self._commits[arm] != commit:
            self._assay.release(self._checkouts[arm].path)
            self._checkouts[arm].show(commit)
            self._commits[arm] = commit
            if self._assay.runs_in_checkout:
                self._tripwires[arm] = Tripwire(self._checkouts[arm], self._site.surface)
