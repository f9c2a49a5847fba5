"""Where a function such as `evals/grade.py:grade` or `evals.grade:grade` is, and how to import it."""

from pathlib import Path


class Function:
    def __init__(self, target: str) -> None:
        self.target = target
        self._place, _, self._name = target.rpartition(":")

    def file(self, checkout: Path) -> str | None:
        """Its file in the commit, if it has one."""
        stem = self._place.replace(".", "/")
        paths = [f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__init__.py")]
        if self._place.endswith(".py"):
            paths = [str(Path(self._place))]
        return next((path for path in paths if (checkout / path).is_file()), None)

    def order(self, checkout: Path) -> dict[str, str]:
        """A file in a package is imported as part of it, and any other as a script would be."""
        file = self.file(checkout)
        folder, module = Path("src" if file and file.startswith("src/") else "."), self._place
        if self._place.endswith(".py"):
            path = Path(self._place)
            folder = next((up for up in path.parents if not (checkout / up / "__init__.py").exists()), Path())
            module = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
        return {"folder": str(folder), "module": module, "name": self._name}
