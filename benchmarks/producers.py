"""CPU time of one proposal: set out the head, run a sandboxed producer, store its commit and preflight it."""

import resource
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from actor.sandbox import pick
from artifacts.repository import Repository
from attestation.ledger import Proposal
from contracts.contract import Contract, Pack, Task
from crucible.campaign.producer_config import ProducerConfig
from crucible.search.producers.proposer import Proposer
from tests.support.repos import make_repo

ATTEMPTS = 11
SCRIPTS = {
    "leaves edits": "echo rule >> policy.md",
    "commits": "echo rule >> policy.md; git commit -qam Rule",
}


def cpu_seconds() -> float:
    uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(use.ru_utime + use.ru_stime for use in uses)


def attempts(root: Path, script: str, sandbox: str) -> Iterator[float]:
    """The time of each attempt, the first with `check`. Every third candidate becomes the head."""
    config = ProducerConfig(command=("sh", "-c", script))
    pack = Pack(tasks=(Task(id="a", family="a", content="a"),), trials=1)
    with closing(Repository(root)) as repository:
        head = repository.resolve("HEAD")
        contract = Contract(campaign="timing", start=head, surface=("policy.md",), pack=pack)
        places = {"folder": root, "scratch": root.parent / "scratch", "hidden": (root / "tasks.jsonl",)}
        earlier: list[Proposal] = []
        before = cpu_seconds()
        with closing(
            Proposer(repository, config, contract, objective="", sandbox=sandbox, **places)
        ) as proposer:
            proposer.check()
            for number in range(1, ATTEMPTS + 1):
                proposal = proposer.propose(head, {"attempt": number}, earlier)
                earlier.append(proposal)
                assert not proposal.violations, proposal.detail
                head = head if number % 3 else proposal.commit
                repository.close()  # A child's time is counted once it has ended.
                yield cpu_seconds() - before
                before = cpu_seconds()


def main() -> None:
    print("| Files | Producer | Sandbox | First attempt, s | Later attempts, mean s |\n|---|---|---|---|---|")
    for count in (5, 5_000):
        with tempfile.TemporaryDirectory() as folder:
            files = {f"src/{n // 50}/{n}.py": f"value = {n}\n" * 100 for n in range(count - 2)}
            root = make_repo(Path(folder, "repo"), files | {"policy.md": "Rules\n", "tasks.jsonl": "{}\n"})
            # Time spent inside bubblewrap is not reported to the parent, so one row goes without it.
            for name, sandbox in [("leaves edits", pick()), ("commits", pick()), ("commits", "none")]:
                first, *later = attempts(root, SCRIPTS[name], sandbox)
                print(f"| {count:,} | {name} | {sandbox} | {first:.2f} | {statistics.mean(later):.2f} |")


if __name__ == "__main__":
    main()
