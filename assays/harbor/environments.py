"""Which environment runs the trials, and whether ours can run these tasks as they were meant."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harbor.environments.factory import EnvironmentFactory
from harbor.models.environment_type import EnvironmentType
from harbor.models.task.task import Task

from actor.redaction import redact
from artifacts.checkout import remove
from assays.harbor.dockerfile import NeedsContainer
from assays.harbor.local import recipe_for
from assays.harbor.runner import Runner, local_environment
from assays.harbor.shell import launcher
from contracts.errors import UserError

_CONTAINERS = 'Start Docker and set environment = "docker", or name a cloud environment'


def choose(
    name: str = "auto", kwargs: Mapping[str, Any] | None = None, hidden: Sequence[Path] = ()
) -> tuple[str, dict[str, Any]]:
    """The name of an environment that works here, and its settings for `Runner`."""
    if name == "auto":
        try:
            return choose("docker", kwargs)
        except UserError:
            name = "local"
    if name != "local":
        return name, _harbors(name, dict(kwargs or {}))
    if kwargs:
        raise UserError(f"The local environment takes no environment_kwargs. {_CONTAINERS}.")
    try:
        launcher()
    except UserError as lack:
        raise UserError(f"{lack} Otherwise: {_CONTAINERS}.") from None
    return name, local_environment(hidden)


def _harbors(name: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    known = [kind.value for kind in EnvironmentType]
    if ":" not in name and name not in known:
        raise UserError(f"There is no environment {name!r}. Use auto, local, or one of: {', '.join(known)}.")
    which = {"type": None, "import_path": name} if ":" in name else {"type": EnvironmentType(name)}
    try:
        EnvironmentFactory.run_preflight(**which, kwargs=kwargs)
    except (Exception, SystemExit) as error:
        raise UserError(f"Harbor's {name} environment is not ready: {redact(str(error))}") from None
    return which | {"kwargs": kwargs}


def vet(tasks: Mapping[Path, str], runner: Runner, scratch: Path, reward: str = "reward") -> None:
    """Refuse tasks that the local environment would get wrong. `tasks` says what a message may call each.

    A base image is not used. So a task that names one must show, by its own solution, that it can do without.
    """
    refusals, with_image = {}, []
    for folder in tasks:
        try:
            if _needs_proof(Task(folder)):
                with_image.append(folder)
        except NeedsContainer as need:
            refusals[folder] = str(need)

    def solved(folder: Path) -> bool:
        trial = runner.run(folder, {"name": "oracle"}, scratch, reward=reward)
        remove(trial.folder)
        return trial.outcome.reward == 1

    if not refusals:
        with ThreadPoolExecutor(4) as threads:
            proofs = zip(with_image, threads.map(solved, with_image), strict=True)
            why = "its own solution does not earn 1 with this machine's tools in place of its base image"
            refusals = {folder: why for folder, proven in proofs if not proven}
    if refusals:
        folder, why = next(iter(refusals.items()))
        raise UserError(
            f"The local environment cannot run {len(refusals)} of the {len(tasks)} tasks. "
            f"The first is {tasks[folder]}: {why}. {_CONTAINERS}."
        )


def _needs_proof(task: Task) -> bool:
    if recipe_for(task).image is None:
        return False
    if not task.paths.solve_path.exists():
        raise NeedsContainer("it names a base image, and has no solution/solve.sh to show that it needs none")
    if any("${" in value for value in (task.config.verifier.env | task.config.solution.env).values()):
        raise NeedsContainer("it names a base image, and trying its solution without it would use your keys")
    return True
