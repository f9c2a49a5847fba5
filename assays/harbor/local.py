"""A Harbor environment in Linux namespaces, for machines with no container engine.

Files and background processes last from one command to the next. When the tests are uploaded, every
process of the agent's is ended, and a second sandbox takes over the files.
"""

import asyncio
import os
import posixpath
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path
from shlex import join, quote
from typing import IO, Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.models.task.config import EnvironmentConfig, NetworkMode, VerifierEnvironmentMode
from harbor.models.task.task import Task

from artifacts.checkout import remove
from artifacts.inputs import MAX_BYTES, MIB
from assays.harbor import shell
from assays.harbor.dockerfile import NeedsContainer, Recipe, read_recipe

MAX_OUTPUT = 16 * MIB
"""Of each stream of a command, the end is kept."""
_ROOT = (None, 0, "0", "root")


def recipe_for(task: Task) -> Recipe:
    """How to set this task up locally. Raises `NeedsContainer` if that would not be the task as written."""
    config = task.config
    modes = {config.agent.network_mode, config.verifier.network_mode, config.environment.network_mode}
    separate = config.verifier.environment_mode is VerifierEnvironmentMode.SEPARATE
    own_image = config.verifier.environment or (separate and (task.paths.tests_dir / "Dockerfile").exists())
    for needed, what in (
        (config.steps, "it has several steps"),
        (own_image, "its verifier has an environment of its own"),
        (config.agent.user not in _ROOT or config.verifier.user not in _ROOT, "it names a user"),
        (NetworkMode.ALLOWLIST in modes, "it has a network allowlist"),
        (len(modes - {None}) > 1, "its network mode changes between phases"),
    ):
        if needed:
            raise NeedsContainer(what)
    return _recipe(task.paths.environment_dir, config.environment)


def _recipe(folder: Path, config: EnvironmentConfig) -> Recipe:
    if config.docker_image:
        raise NeedsContainer("it names a prebuilt docker_image")
    if config.gpus or config.tpu or config.os != "linux":
        raise NeedsContainer("it needs an accelerator or another system")
    recipe = read_recipe(folder)
    if config.workdir:
        recipe.workdir = recipe.place(config.workdir)
        recipe.folders.append(recipe.workdir)
    return recipe


class LocalEnvironment(BaseEnvironment):  # type: ignore[misc]
    def __init__(self, *args: Any, hidden: Sequence[str] = (), **kwargs: Any) -> None:
        """`hidden` matters only for paths inside a system folder: nothing else of this machine is shown."""
        super().__init__(*args, **kwargs)
        self._hidden = [*map(Path, hidden), self.environment_dir.parent, self.trial_paths.trial_dir.parent]
        self._shell: shell.SandboxShell | None = None
        self._home: Path | None = None
        self._grading = False

    @staticmethod
    def type() -> str:
        return "local"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(disable_internet=True)

    def _validate_definition(self) -> None:
        self._recipe = recipe_for(Task(self.environment_dir.parent, disable_verification=True))

    async def start(self, force_build: bool) -> None:
        self._home = Path(tempfile.mkdtemp(prefix="sandbox-", dir=self.trial_paths.trial_dir)).resolve()
        shell.make_folders(self._home)
        await self._open()
        await self._must(join(["mkdir", "-p", "/tmp", *self._recipe.folders]))
        for source, target in self._recipe.copies:
            await (self.upload_dir if source.is_dir() else self.upload_file)(source, target)

    async def stop(self, delete: bool) -> None:
        await self._close()
        if self._home:
            await asyncio.to_thread(remove, self._home)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: float | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        variables = self._recipe.variables | (self._merge_env(env) or {})
        if self._grading:  # Python would run what the agent left in the home folder.
            variables["PYTHONNOUSERSITE"] = "1"
        words = ["/usr/bin/env", *(f"{name}={value}" for name, value in variables.items())]
        # The agent may have removed its folder, and must still be graded.
        enter = f"cd {quote(cwd)} &&" if cwd else f"cd {quote(self._recipe.workdir)};"
        script = f"{enter} exec {join([*words, '/bin/bash', '-c', command])}"
        with self._current.shared_file() as out, self._current.shared_file() as err:
            try:
                code = await self._current.run(script, out, err, timeout_sec)
            except TimeoutError:  # In the words of Harbor's Docker environment, which agents look for.
                raise RuntimeError(f"Command timed out after {timeout_sec} seconds") from None
            return ExecResult(stdout=_tail(out.file), stderr=_tail(err.file), return_code=code)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        source = Path(source_path)
        with self._current.shared_file() as shared:
            shared.file.write(source.read_bytes())
            shared.file.flush()
            await self._must(
                f"to={quote(target_path)}; mkdir -p -- {quote(posixpath.dirname(target_path) or '.')} && "
                f'{{ [ ! -d "$to" ] || to="$to"/{quote(source.name)}; }} && '
                f'cat {shared.inside} > "$to" && chmod {source.stat().st_mode & 0o777:o} -- "$to"'
            )

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        if target_dir == "/tests" and not self._grading:
            self._grading = True
            await self._open()
        with self._current.shared_file() as shared:
            with tarfile.open(fileobj=shared.file, mode="w") as archive:
                for entry in Path(source_dir).iterdir():
                    archive.add(entry, entry.name)
            shared.file.flush()
            target = quote(target_dir)
            await self._must(f"mkdir -p {target} && tar --no-same-owner -xf {shared.inside} -C {target}")

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        with self._current.shared_file() as shared:
            source = quote(source_path)
            await self._must(f"[ -f {source} ] && head -c {MAX_BYTES + 1} -- {source} > {shared.inside}")
            Path(target_path).parent.mkdir(parents=True, exist_ok=True)
            Path(target_path).write_bytes(_bounded(shared.file).read())

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        """Only plain files and folders leave the sandbox."""
        with self._current.shared_file() as shared:
            pack = f"tar --hard-dereference -cf - . | head -c {MAX_BYTES + 1}"
            await self._must(f"cd {quote(source_dir)} && {pack} > {shared.inside}")
            Path(target_dir).mkdir(parents=True, exist_ok=True)
            with tarfile.open(fileobj=_bounded(shared.file), mode="r:") as archive:
                plain = (item for item in archive if (item.isfile() and not item.issparse()) or item.isdir())
                archive.extractall(target_dir, plain, filter="data")

    @property
    def _current(self) -> shell.SandboxShell:
        if self._shell is None:
            raise shell.LocalSandboxError("The local sandbox is not running.")
        return self._shell

    async def _open(self) -> None:
        await self._close()
        assert self._home
        arguments = shell.arguments(self._home, self._hidden, not self._network_disabled, self._grading)
        self._shell = shell.SandboxShell(self._home, arguments)

    async def _close(self) -> None:
        running, self._shell = self._shell, None
        if running:
            await running.close()

    async def _must(self, script: str) -> None:
        """Run a step of our own, with none of the task's variables."""
        with self._current.shared_file() as said:
            path = f"PATH={shell.VARIABLES['PATH']}"
            if await self._current.run(f"{path}; cd {quote(self._recipe.workdir)}; {script}", said, said):
                raise RuntimeError(
                    f"A file could not be moved in the local sandbox: {_tail(said.file)[-500:]}"
                )


def _tail(file: IO[bytes]) -> str:
    file.seek(max(os.fstat(file.fileno()).st_size - MAX_OUTPUT, 0))
    return file.read(MAX_OUTPUT).decode(errors="replace")


def _bounded(file: IO[bytes]) -> IO[bytes]:
    if os.fstat(file.fileno()).st_size > MAX_BYTES:
        raise RuntimeError(f"A download is larger than the limit of {MAX_BYTES // MIB:,} MiB.")
    return file
