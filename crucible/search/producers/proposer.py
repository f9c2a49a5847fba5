"""Ask the producer for a candidate, store it as a child of the head, and preflight it."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from actor.chat import CallError, ChatModel
from actor.redaction import redact
from actor.sandbox import Confinement, check_variables
from artifacts.console import printable
from artifacts.location import working_trees
from artifacts.objects import Entry
from artifacts.repository import Repository
from artifacts.scratch import scratch_in
from attestation.ledger import Proposal, Submitted
from contracts.contract import Contract
from contracts.endings import Blame
from contracts.errors import UserError
from contracts.usage import FREE
from crucible.campaign.hidden import tracked_secrets
from crucible.campaign.producer_config import ProducerConfig
from crucible.search.preflight import Violation, check_surface, preflight
from crucible.search.producers.agents import AGENTS
from crucible.search.producers.changes import Changes, Refused
from crucible.search.producers.checkout import ProducerCheckout
from crucible.search.producers.command import command_line, run_command
from crucible.search.producers.replay import Replayed, replay, replay_list

LINE_CHARS = 200


class Proposer:
    def __init__(
        self,
        repository: Repository,
        config: ProducerConfig,
        contract: Contract,
        *,
        objective: str,
        folder: Path,
        scratch: Path,
        hidden: tuple[Path, ...],
        sandbox: str,
    ) -> None:
        assert contract.start, "a campaign has a first head"
        self._repository, self._config, self._contract = repository, config, contract
        self._start, self._sandbox, self._objective = contract.start, sandbox, objective
        self._folder, self._scratch = folder.resolve(), scratch.resolve()
        self._hidden = (*hidden, *self._paths(config.hidden))
        self._closed = {path.resolve() for path in hidden} - {repository.root.resolve()}
        self._agent = AGENTS[config.agent](config.model) if config.agent else None
        self._open = ExitStack()
        self.shown = self._scratch / "shown"
        """A folder for what the search sets out for the producer to read."""

    def check(self) -> None:
        """Raise `UserError` if no attempt could succeed. Spends nothing and starts no producer."""
        config = self._config
        for key in ("readable", "writable", "hidden"):
            for path in self._paths(getattr(config, key)):
                if not os.path.lexists(path):
                    raise UserError(f"producer.{key} names {path}, which does not exist. Check the path.")
                if key != "hidden" and path.resolve().is_relative_to(self._repository.git_dir):
                    raise UserError(f"producer.{key} names {path}, in the git directory. Remove it.")
        for path in self._paths(config.readable):
            self._check_readable(path)
        check_surface(self._repository, self._contract.surface, self._entries, self._secrets)
        if config.command or self._agent:
            check_variables(config.env)
        if config.command:
            self._command_line(config.command)
        elif self._agent:
            self._agent.check(self._sandbox)
        elif config.model:
            config.model.check()
        self._untried(())

    def exhausted(self, earlier: Sequence[Proposal]) -> bool:
        """Only a replay list can be used up."""
        return bool(self._config.replay) and not self._untried(earlier)

    def propose(
        self, base: str, feedback: dict[str, Any] | None, earlier: Sequence[Proposal], **more: Any
    ) -> Proposal:
        number = len(earlier) + 1
        if self._config.replay:
            source = self._untried(earlier)[0]
            return self.proposal(number, base, partial(replay, self._repository, source, base), source.commit)
        request = {
            "attempt": number,
            "surface": list(self._contract.surface),
            "objective": self._objective,
            "feedback": feedback,
            **more,
        }
        return self.proposal(number, base, partial(self._produce, base, request))

    def again(self, attempt: Submitted, head: str) -> Proposal:
        """An earlier candidate's change, on this head. The producer is not asked."""
        source = Replayed(attempt.baseline, str(attempt.commit))
        return self.proposal(0, head, partial(replay, self._repository, source, head))

    def _check_readable(self, path: Path) -> None:
        real, root = path.resolve(), self._repository.root
        hidden = {each.resolve() for each in (*self._hidden, *(root / name for name in self._secrets))}
        holders = {parent for each in hidden for parent in each.parents}

        def covered(place: Path) -> bool:
            if place in holders and place not in hidden and place.is_dir():
                return all(covered(each) for each in place.iterdir() if each.name != ".gitignore")
            return place in hidden

        if not (self._config.command or self._agent):
            cause = "only a command reads such paths"
        elif covered(real) or any(map(real.is_relative_to, self._closed)):
            cause = "all of it is hidden from producers"
        else:
            return
        raise UserError(
            f"producer.readable names {path}, but {cause}. Remove it. "
            "To show a producer tasks and episodes, set tasks.practice."
        )

    def _untried(self, earlier: Sequence[Proposal]) -> list[Replayed]:
        # Format 1 does not say what was replayed: its attempt n cost nothing, and took the list's commit n.
        listed, done = self._replays, {proposal.replayed for proposal in earlier}
        done |= {
            source.commit
            for source, proposal in zip(listed, earlier, strict=False)
            if not proposal.replayed and proposal.usage == FREE.model_dump()
        }
        return [source for source in listed if source.commit not in done]

    def proposal(
        self, number: int, head: str, produce: Callable[[Changes], None], replayed: str | None = None
    ) -> Proposal:
        changes, commit = Changes(), None
        try:
            produce(changes)
            commit = self._store(head, changes)
        except Refused as refusal:
            changes.violations.append(refusal.violation)
        if commit:
            changes.violations += preflight(self._repository, self._contract, head, commit, self._secrets)
        elif not changes.violations:
            changes.violations.append(Violation("no_change"))
        return Proposal(
            number=number,
            base=head,
            replayed=replayed,
            commit=commit,
            tree=commit and self._repository.tree(commit),
            violations=tuple(dict.fromkeys(code for code, _ in changes.violations)),
            detail=_detail(changes),
            summary=_summary(changes),
            usage=changes.usage.model_dump() if changes.usage else None,
        )

    def close(self) -> None:
        if checkout := vars(self).pop("_checkout", None):
            checkout.close()
        self._open.close()

    def _produce(self, head: str, request: dict[str, Any], changes: Changes) -> None:
        config = self._config
        self._checkout.lay(head)
        run = partial(run_command, config=config, checkout=self._checkout.checkout.path, request=request)
        if agent := self._agent:
            line, confinement = (
                agent.line(request, self._sandbox != "none"),
                agent.confined(self._confinement),
            )
            run(line, confinement=confinement, changes=changes, read=agent.account)
        elif config.command:
            run(self._command_line(config.command), confinement=self._confinement, changes=changes)
        elif config.model:
            self._ask(config.model, request, changes)
        self._checkout.collect(changes)

    def _ask(self, model: ChatModel, request: dict[str, Any], changes: Changes) -> None:
        from crucible.search.producers.model import rewrite  # It loads the whole actor.

        try:
            changes.usage, changes.output = rewrite(model, self._checkout.checkout.path, request)
            changes.summary = changes.output.partition("\n")[0]
        except CallError as error:
            if error.ending.blame in (Blame.OPERATOR, Blame.INFRASTRUCTURE):
                raise  # It is not this attempt's fault, and the next would fare no better.
            changes.usage, changes.output = error.usage, str(error)
            changes.violations.append(Violation("producer_failed", error.ending))

    def _store(self, head: str, changes: Changes) -> str | None:
        values = [os.environ.get(name, "").strip() for name in self._config.env]
        own = [self._agent.key] if self._agent else []
        keys = [os.fsencode(value) for value in values + own if redact(value, own) != value]
        for path, entry in changes.edits.items():
            blob = changes.blobs.get(entry.sha) if entry else None
            if any(key in os.fsencode(path) or (blob and key in blob.data) for key in keys):
                raise Refused("holds_key", path)
        return changes.commit(self._repository, head, _summary(changes))

    def _command_line(self, command: tuple[str, ...]) -> list[str]:
        return command_line(command, self._repository.root, self._folder, self._entries, self._secrets)

    def _paths(self, names: Iterable[str]) -> tuple[Path, ...]:
        return tuple(self._folder / os.path.expanduser(name) for name in names)  # noqa: PTH111 (never raises)

    @cached_property
    def _replays(self) -> list[Replayed]:
        return replay_list(self._repository, self._config.replay or (), self._start)

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return self._repository.entries(self._start)

    @cached_property
    def _secrets(self) -> frozenset[str]:
        return tracked_secrets(self._repository, self._start, self._hidden, self._contract.surface)

    @cached_property
    def _checkout(self) -> ProducerCheckout:
        """Not in the git directory, under which Claude Code refuses every edit."""
        folder = self._open.enter_context(scratch_in(Path(gettempdir()).resolve(), alone=False))
        return ProducerCheckout(self._repository, folder / "producer", self._secrets)

    @cached_property
    def _confinement(self) -> Confinement:
        repository, config = self._repository, self._config
        own = (repository.root, repository.git_dir, *working_trees(repository.git_dir))
        # The sandbox shows parts of the working tree, such as an editable package, and copies may lie there.
        covered = set(self._hidden) - set(own)
        tracked = (repository.root / path for path in self._secrets)
        copies = [path for path in tracked if covered.isdisjoint(path.parents)]
        return Confinement(
            self._sandbox,
            writable=(self._checkout.checkout.path, *self._paths(config.writable)),
            readable=(self._checkout.borrowed, self.shown, *self._paths(config.readable)),
            hidden=(*own, *self._hidden, *copies),
            network=config.network,
            env=config.env,
        )


def _summary(changes: Changes) -> str:
    paths = sorted(changes.edits)
    return one_line(changes.summary or (f"Edit {', '.join(paths)}" if paths else ""))


def _detail(changes: Changes) -> str:
    subjects: dict[str, list[str]] = {}
    for code, subject in changes.violations:
        if subject:
            subjects.setdefault(code, []).append(subject)
    lines = [one_line(f"{code}: {', '.join(found)}") for code, found in subjects.items()]
    only_summary = not changes.violations and changes.output == changes.summary
    return "" if only_summary else "\n".join([*lines, printable(changes.output)]).strip()


def one_line(text: str) -> str:
    line = " ".join(printable(redact(text[: 50 * LINE_CHARS])).split())
    return line if len(line) <= LINE_CHARS else line[: LINE_CHARS - 1] + "…"
