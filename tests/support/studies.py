"""A study of whether numbers are even, between two loopback servers that can divide."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

from jev_eval import studies
from jev_eval.kinds import StudyJob
from jev_eval.progress import StudyProgress
from tests.support.model_server import ModelServer
from tests.support.systemone_server import SystemOneServer, answers, choice

MARKER = "private-marker"
STUDY = """
name = "parity"
items = "items.csv"
state = ["text"]
{top}
[questions.parity]
type = "choice"
instructions = "Even or odd?"
criteria = {{ even = "", odd = "" }}

[engines.llm]
kind = "chat"
model = {{ name = "openai/scripted", base_url = "{llm}" }}

[engines.jev]
kind = "jev"
base_url = "{jev}"
{bottom}
"""


def number_in(request):
    return int(re.search(rf"{MARKER} (\d+)", json.dumps(request.body))[1])


def jev_answer(request):
    """Unsure and wrong on multiples of 5."""
    number = number_in(request)
    right = 0.4 if number % 5 == 0 else 0.9
    even = 1 - right if number % 2 else right
    return answers(parity=choice(even=even, odd=1 - even))


def llm_answer(request):
    said = {"parity": {"choice": "odd" if number_in(request) % 2 else "even"}}
    return f"About {MARKER}:\n```json\n{json.dumps(said)}\n```"


class Lab:
    def __init__(self, folder, llm, jev):
        self.folder, self.llm, self.jev = folder, llm, jev
        self.file, self.runs = folder / "study.toml", folder / "runs" / "parity"

    def write(self, items=20, top="", bottom=""):
        rows = (f"{n:03},{MARKER} {n},{'odd' if n % 2 else 'even'}\n" for n in range(items))
        (self.folder / "items.csv").write_text("id,text,gold\n" + "".join(rows))
        self.file.write_text(STUDY.format(top=top, bottom=bottom, llm=self.llm.url, jev=self.jev.url))

    def run(self, **options):
        return studies.run(StudyJob(self.file, StudyProgress(), **options))

    def problems(self):
        return "\n".join(studies.recompute(self.runs, {})["problems"])


@contextmanager
def laboratory(folder):
    with ModelServer(llm_answer) as llm, SystemOneServer(jev_answer) as jev:
        yield Lab(folder, llm, jev)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def command(*words, cwd):
    argv = [sys.executable, "-m", "jev_eval", *map(str, words)]
    return subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
