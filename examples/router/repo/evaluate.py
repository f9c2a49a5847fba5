"""The assay. This file is loaded once, and each episode calls `grade` in a copy of the process."""

import json
from collections.abc import Mapping
from pathlib import Path

from router import Router

FOLDERS = json.loads(Path("folders.json").read_bytes())
ROUTES = Path("routes.txt").read_text(encoding="utf-8")
ROUTER = Router(Path(FOLDERS["model"]), Path(FOLDERS["cache"]))
# What is loaded here, no episode loads again.
ROUTER.model.embed("")
ROUTER.centres(ROUTES)


def grade(task: Mapping[str, str]) -> dict[str, object]:
    label = ROUTER.route(ROUTES, task["text"])
    right = label == task["label"]
    trajectory = [{"role": "user", "content": task["text"]}, {"role": "assistant", "content": label}]
    return {"reward": right, "failure_code": None if right else "wrong_label", "trajectory": trajectory}
