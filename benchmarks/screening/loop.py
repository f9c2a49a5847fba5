"""The product's supervisor, strategies and records in a world, which stands in for the producer and git."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from assays.protocol import Episode, Played
from attestation.ledger import EditsMade, Proposal
from benchmarks.gate.search import SimulatedSearch, frozen
from benchmarks.gate.worlds import contract_for
from benchmarks.screening.worlds import HELD_OUT, World
from contracts.contract import Budget
from contracts.evidence import Outcome
from contracts.usage import Usage
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.search.screen.strategy import Screen
from crucible.search.single.strategy import Single
from crucible.search.supervisor import Supervisor

ONE_CALL = {"agent": Usage(calls=1)}


class Terms(NamedTuple):
    """Of a proposal."""

    cost: int = 1
    """In episodes."""
    edits: int = 1
    rewrites: bool = False
    """Each edit rewrites the whole file, so no two open ones combine."""


class Campaign:
    """It is the proposer, the mixer and the episode runner. A commit names a set of edits.

    An episode and a proposal draw on one budget, `calls`, and so do the confirmations.
    """

    def __init__(self, world: World, budget: int, terms: Terms) -> None:
        self._world, self._terms = world, terms
        limits = Budget(attempts=int(min(world.supply, 10**6)) // terms.edits, episodes=budget, calls=budget)
        self._contract, self._journal, self._packs = frozen(
            self, contract_for(world.families, 1, world.seed), limits
        )
        self.state, self.asked, self.edits, self._new = self._journal.state, 0, [], range(0)
        self._mixes, self._commits = {"0": frozenset[int]()}, {frozenset[int](): "0"}
        self._played: tuple[str, Any] = ("0", world.start)

    def run(self, strategy: str) -> "Campaign":
        this: Any = self
        contract, journal, quiet = self._contract, self._journal, Progress()
        measurer = Measurer(this, self._packs, journal, 1, quiet)
        chosen = (
            Screen(contract, journal, lambda _: this, measurer, self._packs.train, 1, quiet)
            if strategy == "screen"
            else Single(contract, journal)
        )
        Supervisor(contract, journal, chosen, this, measurer, quiet).run()
        return self

    @property
    def head(self) -> Any:
        return self._agent(self.state.head)

    @property
    def draft(self) -> Any:
        return self._agent(self.state.screening.draft or self.state.head)

    def sealed(self) -> bool:
        """Whether the seal's test, on held-out tasks, finds the head better than the start."""
        world, tasks = self._world, len(self._world.families)
        terms = contract_for(range(min(tasks, HELD_OUT)), 1, world.seed)
        source: Any = SimpleNamespace(
            contract=terms.for_seal(terms.pack),
            start=world.start,
            play=lambda agent, task, seed: world.play(agent, tasks + task, seed),
        )
        return SimulatedSearch(source).attempt(self.head).verdict == "KEEP"

    def _agent(self, commit: str) -> Any:
        if self._played[0] != commit:
            edits = [self.edits[number - 1] for number in sorted(self._mixes[commit])]
            self._played = commit, self._world.apply(self._world.start, edits)
        return self._played[1]

    def exhausted(self, earlier: Sequence[Proposal]) -> bool:
        return False

    def propose(self, base: str, feedback: object, earlier: Sequence[Proposal], **more: object) -> Proposal:
        before = len(self.edits)
        for _ in range(self._terms.edits):
            self.asked += 1
            edit = self._world.edit(self._agent(base), self.asked)
            self.edits += [edit] if self._terms.rewrites else self._world.parts(edit)
        self._new = range(before + 1, len(self.edits) + 1)
        (commit,) = self.commits([self._mixes[base].union(self._new)])
        usage = Usage(calls=self._terms.cost).model_dump()
        return Proposal(number=len(earlier) + 1, base=base, commit=commit, tree=commit, usage=usage)

    def split(self, proposal: Proposal) -> list[dict[str, Any]]:
        return [{"summary": "", "commit": proposal.commit} for _ in self._new]

    def add(self, entry: EditsMade) -> dict[int, set[int]]:
        return {e["number"]: set(range(e["number"] * self._terms.rewrites)) for e in entry.edits}

    def commits(self, mixes: Sequence[frozenset[int]]) -> list[str]:
        for mix in mixes:
            self._mixes[self._commits.setdefault(mix, str(len(self._commits)))] = mix
        return [self._commits[mix] for mix in mixes]

    def candidate(self, edits: frozenset[int], head: str, message: str) -> Proposal:
        (commit,) = self.commits([edits])
        return Proposal(number=0, base=head, commit=commit, tree=commit)

    def publish(self, commit: str) -> None:
        """There are no refs."""

    def prepare(self, *commits: str) -> None:
        """There are no checkouts."""

    def play(self, episode: Episode) -> Played:
        reward = self._world.play(self._agent(episode.commit), episode.case.fields["at"], episode.seed)
        return Played(Outcome(reward=reward, usage=ONE_CALL))
