"""`crucible play`: one train episode by hand. Nothing of it is stored, and no budget counts it."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from actor.redaction import redacted
from artifacts.settings import read_settings
from assays.protocol import Episode
from attestation.state import State
from contracts.errors import UserError
from contracts.spend import UNITS
from crucible.campaign.home import Home
from crucible.campaign.secrets import reachable_secrets
from crucible.campaign.setup import Setup, open_setup
from crucible.comparing.run import CompareConfig
from crucible.comparing.snapshot import snapshot
from crucible.reporting.episodes import task_named
from crucible.reporting.heads import Document
from crucible.reporting.steps import as_json


def play(
    home: Home,
    task: str,
    *,
    attempt: int | None = None,
    commit: str | None = None,
    working_tree: bool = False,
    trial: int = 0,
    seed: int | None = None,
    echo: Callable[[bytes], None] = lambda _: None,
) -> Document:
    """With the seed that the campaign gives this task and trial, so a stored episode can be played again."""
    if (attempt is not None) + (commit is not None) + working_tree > 1:
        raise UserError("Choose one of an attempt, a commit and the working tree.")
    state = State()
    if home.started:
        with home.reading() as records:
            state = State.of(records.ledger())
    with (
        TemporaryDirectory(prefix="crucible-play-", dir=home.git_dir) as room,
        open_setup(home, Path(room), read_settings(home.file, CompareConfig), echo) as setup,
    ):
        cases = {case.id: case for case in setup.packs.train}
        case = cases[task_named(task, cases)]
        if working_tree:
            commit, generation, title = snapshot(setup.repository), state.generation, "The working tree"
        else:
            commit, generation, title = _player(setup, state, attempt, commit)
        contract = setup.contract(commit, setup.config.budget)
        if seed is None:
            seed = contract.episode_seed(generation, case.id, trial)
        setup.runner.check(commit)
        setup.runner.prepare(commit)
        outcome, trajectory = setup.runner.play(Episode(commit, "train", case, trial, seed))
    outcome = outcome.rewarded(contract.rule)
    about = {"of": title, "commit": commit, "task": case.id, "trial": trial, "seed": seed}
    totals = {unit: outcome.used(unit) for unit in UNITS}
    return dict(
        redacted(
            about | outcome.model_dump(mode="json") | totals | {"trajectory": as_json(trajectory)},
            reachable_secrets(home),
        )
    )


def _player(setup: Setup, state: State, number: int | None, revision: str | None) -> tuple[str, int, str]:
    """The commit, the generation whose seeds it gets, and its name for people."""
    if number is not None:
        if not (0 < number <= len(state.attempts) and state.attempts[number - 1].measured):
            raise UserError(f"No attempt {number} has a candidate that may be played. See: crucible status")
        arms = state.attempts[number - 1].proposed
        return str(arms.commit), arms.generation, f"Attempt {number}, {str(arms.commit)[:12]}"
    if revision is None and state.head and _scored(setup, state):
        return state.head, state.generation, f"The head now, {state.head[:12]}"
    if (commit := setup.repository.resolve(revision or "HEAD")) is None:
        raise UserError(
            f"{revision or 'HEAD'} names no commit of {setup.home.root}. Commit first, or name another."
        )
    return commit, state.generation, f"Commit {commit[:12]}"


def _scored(setup: Setup, state: State) -> bool:
    """Until the head has been scored, a search starts anew from the branch, and so does this."""
    with setup.home.reading() as records:
        return any(records.has_scored(entry.contract, but_arm="candidate") for entry in state.contracts)
