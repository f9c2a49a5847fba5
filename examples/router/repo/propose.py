"""The producer, a script and no model: each attempt gives every label its next examples from the pool."""

import json
import sys
from pathlib import Path

from router import parse, render

EXAMPLES_PER_LABEL = 2

first = (json.load(sys.stdin)["attempt"] - 1) * EXAMPLES_PER_LABEL
pool = parse(Path("pool.txt").read_text(encoding="utf-8"))
routes = Path("routes.txt")
phrases = parse(routes.read_text(encoding="utf-8"))
for label, examples in pool.items():
    phrases.setdefault(label, []).extend(examples[first : first + EXAMPLES_PER_LABEL])
routes.write_text(render(phrases), encoding="utf-8")
