"""The assay. `grade` plays one task; as a program, this answers each line of standard input with it."""

import json
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from router import Router

HERE = Path(__file__).parent


@cache
def open_router() -> Router:
    folders = json.loads((HERE / "folders.json").read_bytes())
    return Router(Path(folders["model"]), Path(folders["cache"]))


def grade(task: Mapping[str, str]) -> dict[str, object]:
    routes = (HERE / "routes.txt").read_text(encoding="utf-8")
    if open_router().reward(routes, task):
        return {"reward": 1}
    return {"reward": 0, "failure_code": "wrong_label"}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(grade(json.loads(line)["task"])), flush=True)
