"""A real repository with a proposer whose producer is a shell script."""

from functools import cache

from actor.sandbox import pick
from artifacts.repository import Repository
from contracts.contract import Budget, Contract, Pack, Task
from crucible.campaign.producer_config import ProducerConfig
from crucible.search.producers.proposer import Proposer
from tests.support.repos import git, make_repo

FILES = {
    "policy.md": "Be kind.\n",
    "docs/guide.md": "Read this.\n",
    "evaluate.py": "print(1)\n",
    ".gitignore": "*.log\nbuild/\n",
}
mechanism = cache(pick)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.root = make_repo(folder / "repo", FILES)
        self.repository = Repository(self.root)
        self.proposers = []

    @property
    def head(self):
        return git(self.root, "rev-parse", "HEAD")

    def open(
        self, *, surface=("policy.md", "docs"), hide=(), budget=None, folder=".", sandbox=None, **config
    ):
        pack = Pack(tasks=(Task(id="a", family="a", content="a"),), trials=1)
        contract = Contract(
            campaign="test", start=self.head, surface=surface, pack=pack, budget=Budget(**budget or {})
        )
        proposer = Proposer(
            self.repository,
            ProducerConfig(**config),
            contract,
            objective="Be better.",
            folder=self.root / folder,
            scratch=self.repository.git_dir / "crucible" / "scratch",
            hidden=(self.repository.git_dir, self.root, *hide),
            sandbox=sandbox or mechanism(),
        )
        self.proposers.append(proposer)
        return proposer

    def run(self, script, **options):
        """The proposal of one attempt by this script."""
        proposer = self.open(command=["bash", "-ec", script], **options)
        proposer.check()
        return proposer.propose(self.head, None, [])

    def changed(self, proposal):
        return self.repository.changed_paths(self.head, proposal.commit)

    def text(self, proposal, path="policy.md"):
        return git(self.root, "show", f"{proposal.commit}:{path}")

    def close(self):
        for proposer in self.proposers:
            proposer.close()
        self.repository.close()
