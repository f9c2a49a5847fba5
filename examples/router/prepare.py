"""Make a campaign from a table of labelled messages: a git repository, two packs and the model."""

import argparse
import csv
import json
import random
import re
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

from actor.judges.encoder import FILES, locate
from artifacts.tables import read_table
from contracts.errors import UserError

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
Message = tuple[str, str]  # A text and its label.


def words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower()))


def read_messages(path: Path, text_column: str, label_column: str) -> list[Message]:
    """The messages in a seeded order. Of those with the same words one stays, so no two parts share one."""
    messages: dict[str, Message] = {}
    for row in read_table(path, required=[text_column, label_column]):
        # In routes.txt, a bar ends a phrase and a colon ends the label.
        text = " ".join((row.text(text_column) or "").replace("|", " ").split())
        label = " ".join(row.id(label_column).split())
        if ":" in label or not words(label):
            raise UserError(f"{path}: the label {label!r} has a colon or no word. Rename it.")
        if text:
            messages.setdefault(words(text), (text, label))
    return random.Random(0).sample(sorted(messages.values()), len(messages))


def without_quotes(pool: list[Message], tasks: list[Message]) -> list[Message]:
    """Crucible hides a file that quotes tasks from the producer, even within longer messages."""
    quoted = [f" {words(text)} " for text, _ in tasks]
    lines = (f" {words(label)} {words(text)} " for text, label in pool)
    return [
        message for message, line in zip(pool, lines, strict=True) if not any(map(line.__contains__, quoted))
    ]


def write_pack(path: Path, messages: list[Message]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [(f"{path.stem}-{number}", *message) for number, message in enumerate(messages, 1)]
        csv.writer(file).writerows([("id", "text", "label"), *rows])


def write_lines(path: Path, messages: list[Message]) -> None:
    path.write_text("".join(f"{label}: {text}\n" for text, label in messages), encoding="utf-8")


def prepare(messages: list[Message], folder: Path, tasks: int) -> Path:
    """Fill a new folder, and return its repository."""
    if not 5 <= tasks <= len(messages) // 3:
        raise UserError(
            f"--tasks is {tasks}. It must be at least 5, and at most a third of the {len(messages)} "
            "different messages, which must fill two packs and a pool."
        )
    if folder.exists():
        raise UserError(f"{folder} exists. Name a new folder.")
    # The sandbox has a home folder of its own, so the model is copied out of Hugging Face's cache.
    source, model = locate(MODEL, REVISION, download=True), folder / "model" / REVISION
    model.mkdir(parents=True)
    for name in FILES:
        shutil.copyfile(source / name, model / name)
    (folder / "cache").mkdir()
    (folder / "private").mkdir()
    write_pack(folder / "private" / "train.csv", messages[:tasks])
    write_pack(folder / "private" / "sealed.csv", messages[tasks : 2 * tasks])

    repo = folder / "repo"
    shutil.copytree(Path(__file__).with_name("repo"), repo, ignore=shutil.ignore_patterns("__pycache__"))
    write_lines(repo / "pool.txt", without_quotes(messages[2 * tasks :], messages[: 2 * tasks]))
    labels = sorted({label for _, label in messages})
    write_lines(repo / "routes.txt", [(words(label), label) for label in labels])
    (repo / "folders.json").write_text(json.dumps({"model": str(model), "cache": str(folder / "cache")}))
    (repo / ".gitignore").write_text("__pycache__/\n")
    config, python = repo / "crucible.toml", json.dumps(sys.executable, ensure_ascii=False)
    config.write_text(config.read_text(encoding="utf-8").replace('"python3"', python), encoding="utf-8")
    author = ["-c", "user.name=Router example", "-c", "user.email=router@localhost"]
    for step in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-q", "-m", "Start the router"]):
        subprocess.run(["git", *author, *step], cwd=repo, check=True)
    return repo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file with one labelled message a row")
    parser.add_argument("folder", type=Path, help="a new folder for the campaign")
    parser.add_argument("--text", default="text", help="the column of messages (default: text)")
    parser.add_argument("--label", default="label", help="the column of labels (default: label)")
    parser.add_argument("--tasks", type=int, default=500, help="messages in each pack (default: 500)")
    args = parser.parse_args()
    try:
        repo = prepare(read_messages(args.data, args.text, args.label), args.folder.resolve(), args.tasks)
    except (UserError, OSError) as error:
        parser.exit(2, f"{error}\n")
    print(f"Next: cd {repo} && crucible search")


if __name__ == "__main__":
    main()
