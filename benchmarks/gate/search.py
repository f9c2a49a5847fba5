"""The product's supervisor, strategy and records, with a simulated producer, episode runner and git."""

import weakref
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, Protocol

from artifacts.records import Records
from assays.protocol import Case, Episode, Played
from attestation.journal import Journal
from attestation.ledger import Proposal
from contracts.contract import Budget, Contract
from contracts.evidence import Outcome, Verdict
from crucible.campaign.freezing import freeze
from crucible.campaign.measuring import Measurer
from crucible.campaign.progress import Progress
from crucible.search.single.strategy import Single
from crucible.search.supervisor import Supervisor

IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None
"""Every episode is synced to disk, which would take most of the time."""


class Source[Agent](Protocol):
    contract: Contract
    """The pack, the seed and the rule."""
    start: Agent

    def propose(self, head: Agent) -> Agent: ...

    def play(self, agent: Agent, task: int, seed: int) -> float:
        """The reward of one episode. `task` is a position in the pack."""


def frozen(owner: object, terms: Contract, budget: Budget) -> tuple[Contract, Journal, Any]:
    """A campaign that starts at commit "0", its records, which last as long as `owner`, and its packs."""
    fields = {name: getattr(terms, name) for name in Contract.model_fields}
    contract, cleanup = Contract(**fields | {"start": "0", "budget": budget}), ExitStack()
    weakref.finalize(owner, cleanup.close)
    folder = Path(cleanup.enter_context(TemporaryDirectory(dir=IN_MEMORY)))
    git: Any = SimpleNamespace(ref=lambda _: None, write_blob=bytes.hex, update_refs=lambda _: None)
    journal = Journal(git, cleanup.enter_context(closing(Records(folder, contract.campaign))))
    freeze(journal, contract, budget.model_dump(mode="json"))
    cases = [Case(t.id, t.family, t.content, {"at": at}) for at, t in enumerate(contract.pack.tasks)]
    return contract, journal, SimpleNamespace(train=cases)


class SimulatedSearch[Agent]:
    """It is the supervisor's proposer and episode runner. A commit is a position in the list of agents."""

    def __init__(self, source: Source[Agent], jobs: int = 1) -> None:
        self._source, self._agents = source, [source.start]
        self._contract, self._journal, self._packs = frozen(self, source.contract, Budget(attempts=10**9))
        self._jobs, self._strategy = jobs, Single(self._contract, self._journal)

    @property
    def head(self) -> Agent:
        return self._agents[int(self._journal.state.head)]

    @property
    def episodes(self) -> int:
        return self._journal.spends["train"].episodes

    def attempt(self, candidate: Agent) -> Verdict:
        self._agents.append(candidate)
        return self._run(None)

    def attempt_and_finish(self, candidate: Agent) -> tuple[Verdict, Verdict]:
        """The verdict, and the one on the whole pack, as `crucible search --finish` gives it."""
        verdict = self.attempt(candidate)
        stopped = verdict.pairs < verdict.planned_pairs
        return verdict, self._run(len(self._journal.state.attempts)) if stopped else verdict

    def _run(self, finish: int | None) -> Verdict:
        simulated: Any = self
        measurer = Measurer(simulated, self._packs, self._journal, self._jobs, Progress())
        loop = Supervisor(self._contract, self._journal, self._strategy, simulated, measurer, Progress())
        if finish:
            loop.finish(finish)
        else:
            loop.run()
        return Verdict.model_validate(self._journal.state.attempts[-1].decided.verdict)

    def exhausted(self, earlier: Sequence[Proposal]) -> bool:
        return len(earlier) == len(self._agents) - 1

    def propose(self, base: str, feedback: object, earlier: Sequence[Proposal]) -> Proposal:
        number = len(earlier) + 1
        return Proposal(number=number, base=base, commit=str(number), tree=str(number))

    def again(self, attempt: Any, head: str) -> Proposal:
        return replace(self._journal.state.proposals[attempt.proposal - 1], number=0)

    def prepare(self, *commits: str) -> None:
        """A simulated agent needs no checkout."""

    def play(self, episode: Episode) -> Played:
        agent, task = self._agents[int(episode.commit)], episode.case.fields["at"]
        return Played(Outcome(reward=self._source.play(agent, task, episode.seed)))
