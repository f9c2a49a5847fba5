"""Talks to one of the user's git remotes. Unlike `Plumbing`, it needs their own settings and credentials."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from contracts.errors import InfrastructureError, UserError

_NOTHING_ELSE = ("--no-prune", "--no-tags", "--refmap=", "--no-write-fetch-head", "--no-recurse-submodules")


@dataclass(frozen=True)
class Remote:
    root: Path
    name: str
    """A remote's name, or its address."""
    timeout: float | None = None
    """With one, nobody is asked for a password."""

    @classmethod
    def usual(cls, root: Path, timeout: float | None = None) -> "Remote | None":
        """`origin`, or else the only one."""
        names = cls(root, "")._git("remote").split()
        name = "origin" if "origin" in names else names[0] if len(names) == 1 else None
        return cls(root, name, timeout) if name else None

    @classmethod
    def named(cls, root: Path, name: str | None) -> "Remote":
        if remote := cls(root, name) if name else cls.usual(root):
            return remote
        raise UserError(
            "This repository has no remote named origin. Name one, or add it with `git remote add`."
        )

    def refs(self, prefix: str) -> dict[str, str]:
        lines = self._git("ls-remote", "--refs", "--", self.name, f"{prefix}*").splitlines()
        return {line[41:]: line[:40] for line in lines if line[41:].startswith(prefix)}

    def fetch(self, names: Sequence[str]) -> None:
        """Bring the objects behind these refs. No ref is written."""
        if names:
            self._git("fetch", "-q", *_NOTHING_ELSE, "--no-auto-gc", "--stdin", "--", self.name, stdin=names)

    def push(self, specs: Sequence[str]) -> None:
        """Never by force."""
        self._git("push", "-q", "--no-follow-tags", "--recurse-submodules=no", "--", self.name, *specs)

    def _git(self, *words: str, stdin: Sequence[str] = ()) -> str:
        unattended = self.timeout is not None
        try:
            done = subprocess.run(
                ["git", "-C", self.root, *words],
                input="".join(f"{line}\n" for line in stdin),
                capture_output=True,
                text=True,
                errors="replace",
                timeout=self.timeout,
                start_new_session=unattended,
                env=os.environ | ({"GIT_TERMINAL_PROMPT": "0"} if unattended else {}),
            )
        except subprocess.TimeoutExpired as error:
            raise InfrastructureError(f"git {words[0]} had no answer in {self.timeout:g} seconds.") from error
        if done.returncode:
            said = re.sub(r"(?<=://)[^\s/]*@", "", done.stderr.strip())
            raise InfrastructureError(f"git {words[0]} failed: {said}")
        return done.stdout
