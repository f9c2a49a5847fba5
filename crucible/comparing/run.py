"""`crucible compare`: set out both arms, confirm, and say what was found."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from artifacts import durable
from artifacts.lock import exclusive
from artifacts.page.figures import clipped
from artifacts.records import campaign_folder
from artifacts.repository import Repository
from artifacts.settings import read_settings, validated
from assays.budget import BudgetGuard
from assays.harbor.config import HarborConfig
from assays.isolation.assay import IsolatedAssay
from assays.kinds import AnyAssay
from assays.protocol import Case, Episode, Played
from attestation.confirmation import DecidedAttempt, confirm
from attestation.journal import Journal
from attestation.ledger import Arms
from contracts.base import differences, digest, sha256
from contracts.contract import Contract
from contracts.errors import UserError
from contracts.rule import SEQUENTIAL, Rule
from contracts.spend import Spend
from contracts.surface import in_surface
from crucible.campaign.config import Config
from crucible.campaign.home import Home
from crucible.campaign.measuring import Measurer
from crucible.campaign.producer_config import ProducerConfig
from crucible.campaign.progress import Progress
from crucible.campaign.secrets import reachable_secrets
from crucible.campaign.setup import Setup, open_setup
from crucible.comparing import sequence, words
from crucible.comparing.findings import findings
from crucible.comparing.paid import ATTEMPT, STORE, PaidRows
from crucible.comparing.snapshot import snapshot, untracked, with_only

NAME = "compare"
"""In place of a campaign's name, which would change the seeds."""
_CODE = {".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".go", ".rs", ".java", ".R"}


class CompareConfig(Config):
    """A campaign file, of which only `[assay]` and `[tasks]` are needed."""

    name: str = NAME
    surface: tuple[str, ...] = ()
    producer: ProducerConfig | None = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Request:
    baseline: str
    candidate: str | None
    """None for the working tree."""
    only: Sequence[str]
    rule: dict[str, Any]
    """Overrides keys of `[rule]`."""
    output: Path | None


def compare(file: Path, request: Request, jobs: int | None, progress: Progress) -> dict[str, Any]:
    home = Home.of(file, NAME)
    config = read_settings(home.file, CompareConfig)
    config = config.model_copy(update={"name": NAME, "rule": _rule(config.rule, request.rule)})
    with ExitStack() as stack:
        stack.enter_context(exclusive(campaign_folder(home.git_dir, STORE) / "lock", "A comparison"))
        repository = stack.enter_context(closing(Repository(home.root)))
        before, after = _commits(repository, request)
        setups = _setups(stack, home, config, repository, (before, after))
        notes = list(_notes(setups, before, after, request))
        keys = _keys(setups, request, notes)
        contract = setups[after].contract(before, config.budget)
        contract.require_guarded_tasks()
        for commit, setup in setups.items():
            setup.runner.check(commit)
        for note in notes:
            progress.note(note)

        records = PaidRows(home.git_dir, contract, keys, sequence.schedule(contract))
        stack.enter_context(closing(records))
        journal, guard = Journal(repository, records), BudgetGuard(config.budget, Spend())
        packs, secrets = setups[after].packs, reachable_secrets(home)
        measurer = Measurer(_Runners(setups), packs, journal, jobs or config.jobs, progress, secrets)
        arms = Arms(baseline=before, commit=after, generation=0, schedule=records.schedule)
        play = partial(measurer.train, guard, ATTEMPT, partial(sequence.Settled, contract))
        document = _document(contract, confirm(contract, arms, records, play), guard.spend, packs.train)
        document["notes"] = notes
        if request.output:
            from crucible.reporting.comparison_page import page

            as_page = request.output.suffix.lower() in (".html", ".htm")
            text = page(document, contract, records, repository.diff) if as_page else words.summary(document)
            durable.write(request.output, text)
        return document


def _document(contract: Contract, decided: DecidedAttempt, spend: Spend, cases: list[Case]) -> dict[str, Any]:
    assert decided.stored
    document = findings(contract, decided.stored.evidence(), decided.verdict)
    unnamed = {case.id: case for case in cases if case.id.startswith(case.content[:12])}
    for task in (*document["fixed"], *document["broken"]):
        if case := unnamed.get(task["task"]):  # An id that was made from its content tells a reader nothing.
            texts = (value for name, value in case.fields.items() if name not in ("id", "family"))
            task["text"] = clipped(max(map(str, texts), key=len, default=""), 200)
    return document | {
        "baseline": decided.stored.arms.baseline,
        "commit": decided.stored.arms.commit,
        "detail": decided.halt and decided.halt.detail,
        "episodes": spend.episodes,
        "spend": spend.summary(),
    }


def _rule(rule: Rule, asked: dict[str, Any]) -> Rule:
    rule = validated(Rule, rule.model_dump() | asked)
    if not rule.exact:
        return rule
    return rule.model_copy(update={"method": SEQUENTIAL if rule.early_stop else "sign_flip.v1"})


def _commits(repository: Repository, request: Request) -> tuple[str, str]:
    before = _commit(repository, request.baseline)
    after = snapshot(repository) if request.candidate is None else _commit(repository, request.candidate)
    return before, with_only(repository, before, after, request.only) if request.only else after


def _commit(repository: Repository, name: str) -> str:
    if found := repository.resolve(name):
        return found
    raise UserError(
        f"{name} is no commit of {repository.root}. Name one such as HEAD or main, and commit or fetch it "
        "first. For two files of results, use `crucible score`."
    )


def _setups(
    stack: ExitStack, home: Home, config: Config, repository: Repository, commits: Sequence[str]
) -> dict[str, Setup]:
    """Where the commits differ in `[assay]`, as when a model is swapped, each arm runs its own."""
    own = [_assay_at(repository, commit, home) or config.assay for commit in commits]
    setups = {}
    for arm, commit, assay in zip(("baseline", "candidate"), commits, own, strict=True):
        (room := campaign_folder(home.git_dir, STORE) / arm).mkdir(exist_ok=True)
        its_config = config if own[0] == own[1] else config.model_copy(update={"assay": assay})
        setups[commit] = stack.enter_context(open_setup(home, room, its_config))
    return setups


def _assay_at(repository: Repository, commit: str, home: Home) -> AnyAssay | None:
    """None where the commit has no campaign file that names one."""
    entry = repository.entries(commit).get(_inside(home.file, home))
    with suppress(ValueError, KeyError):
        if entry:
            table = tomllib.loads(repository.read_object(entry.sha).decode("utf-8-sig"))["assay"]
            named = Path(f"{commit[:12]}:{home.file}")
            return validated(CompareConfig, {"assay": table, "tasks": {"train": ""}}, named).assay
    return None


def _inside(path: Path, home: Home) -> str:
    return path.resolve().relative_to(home.root, walk_up=True).as_posix()


def _described_elsewhere(setup: Setup) -> set[str]:
    """The campaign file and the tasks: what matters in them is in the assay's and each task's own hash."""
    paths = setup.home.file, *setup.packs.train_paths, *setup.packs.sealed_paths
    return {_inside(path, setup.home) for path in paths}


def _keys(setups: Mapping[str, Setup], request: Request, notes: Sequence[str]) -> dict[str, str]:
    keys = {commit: _key(setup, commit) for commit, setup in setups.items()}
    if len(set(keys.values())) == 1:
        arms = f"{request.baseline} and {request.candidate or 'the working tree'}"
        advice = "Make your change first or, if it is committed, run: crucible compare HEAD~1"
        raise UserError("\n".join([f"{arms} have the same files and assay. {advice}", *notes]))
    old, new = (setup.config for setup in setups.values())
    plain = isinstance(new.assay, HarborConfig) and not (
        new.surface or new.assay.instructions or new.assay.skills
    )
    if plain and old.assay == new.assay:
        raise UserError(
            "No file of a commit would reach the agent. Name yours in assay.instructions or assay.skills."
        )
    if new.rule.minimize == "seconds":
        # Time counts only beside the same other arm.
        return {commit: digest([key, *keys.values()]) for commit, key in keys.items()}
    return keys


def _key(setup: Setup, commit: str) -> str:
    """A hash of all that an arm's episodes depend on, but for their task and trial."""
    config, apart = setup.config, _described_elsewhere(setup)
    files = [
        [ascii(path), *entry] for path, entry in setup.repository.entries(commit).items() if path not in apart
    ]
    assay = [setup.assay.identity(), config.assay.version, setup.site.sandbox, config.surface]
    for path in untracked(setup.repository) if isinstance(setup.assay, IsolatedAssay) else ():
        # Episodes see untracked code too. Other untracked files come and go, such as this command's output.
        if (file := setup.home.root / path).suffix in _CODE and file.is_file():
            files.append([ascii(path), sha256(file.read_bytes())])
    return digest([files, assay, config.seed, config.rule.scale])


def _notes(setups: Mapping[str, Setup], before: str, after: str, request: Request) -> Iterator[str]:
    old, new, working_tree = setups[before], setups[after], not (request.candidate or request.only)
    apart, surface = _described_elsewhere(new), new.config.surface
    if changed := differences(
        old.config.assay.model_dump(mode="json"), new.config.assay.model_dump(mode="json")
    ):
        yield f"Each arm runs its own [assay]. They differ in {_some([key for key, _, _ in changed])}."
    paths = [path for path in new.repository.changed_paths(before, after) if path not in apart]
    command = getattr(new.config.assay, "command", ())
    if grading := [path for path in paths if (not in_surface(path, surface) if surface else path in command)]:
        yield (
            f"The arms differ in {_some(grading)}, so they may not be graded alike. "
            "To measure one change alone, name it with --only."
        )
    apart |= {_inside(request.output, new.home)} if request.output else set()
    if working_tree and (new_files := [path for path in untracked(new.repository) if path not in apart]):
        yield f"Git does not track {_some(new_files)}, so the arms do not differ in that."


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")


@dataclass(frozen=True)
class _Runners:
    """Hands each episode to its own arm's runner."""

    setups: Mapping[str, Setup]

    def check(self, commit: str) -> None:
        self.setups[commit].runner.check(commit)

    def prepare(self, *commits: str) -> None:
        for commit in commits:
            self.setups[commit].runner.prepare(commit)

    def play(self, episode: Episode) -> Played:
        return self.setups[episode.commit].runner.play(episode)
