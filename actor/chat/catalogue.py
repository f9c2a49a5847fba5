"""The models that the project names, and the days on which providers shut older ones down."""

import json
import re
from datetime import date, timedelta

LARGE = "openai/gpt-6.2-sol"
SMALL = "openai/gpt-6.1-terra"
SMALLEST = "openai/gpt-6-luna"
CLAUDE = "anthropic/claude-sonnet-5-5"
GEMINI = "gemini/gemini-3.8-flash"

NOTICE = timedelta(days=120)
"""How long before its last day a model is worth a warning."""

# From the providers' pages on deprecation. A name stands for its dated snapshots too.
_SHUTDOWNS = (
    ("2026-07-23", LARGE, "gpt-5-chat-latest gpt-5-codex gpt-5.1-chat-latest gpt-5.1-codex gpt-5.2-codex"),
    ("2026-08-10", LARGE, "gpt-5.2-chat-latest gpt-5.3-chat-latest"),
    ("2026-10-23", LARGE, "gpt-4 gpt-4-turbo gpt-4o-2024-05-13 o1 o1-pro o3-mini"),
    ("2026-10-23", SMALL, "gpt-3.5-turbo o4-mini"),
    ("2026-10-23", SMALLEST, "gpt-4.1-nano"),
    ("2026-11-30", CLAUDE, "claude-sonnet-4-5"),
    ("2026-12-01", GEMINI, "gemini-2.5-flash gemini-2.5-pro"),
    ("2026-12-11", LARGE, "gpt-5 gpt-5-pro o3 o3-pro"),
    ("2026-12-11", SMALL, "gpt-5-mini"),
    ("2026-12-11", SMALLEST, "gpt-5-nano"),
    ("2027-01-14", SMALLEST, "gpt-4.1 gpt-4.1-mini gpt-4o gpt-4o-mini"),
    ("2027-01-22", CLAUDE, "claude-opus-4-5"),
    ("2027-04-01", LARGE, "gpt-5.1 gpt-5.3-codex"),
    ("2027-04-01", SMALLEST, "gpt-5.4-nano"),
    ("2027-05-07", GEMINI, "gemini-3.1-flash-lite"),
)
SHUTDOWNS = {
    f"{successor.partition('/')[0]}/{name}": (date.fromisoformat(day), successor)
    for day, successor, names in _SHUTDOWNS
    for name in names.split()
}
"""By model, its last day and a model to use instead."""


def retirement(name: str, today: date | None = None) -> str | None:
    """What to tell a user of a model that is shut down, or soon will be."""
    undated = re.sub(r"-\d{4}-?\d\d-?\d\d$", "", name)
    if not (found := SHUTDOWNS.get(name) or SHUTDOWNS.get(undated)):
        return None
    (day, successor), today = found, today or date.today()
    if day > today + NOTICE:
        return None
    tense = "was retired" if day <= today else "will be retired"
    return f"{name} {tense} by its provider on {day}. Use a current model, such as {successor}."


def retirements(settings: object) -> list[str]:
    """The same, for every model that is named anywhere in these JSON settings."""
    names = dict.fromkeys(re.findall(r'"(\w+/[\w.-]+)"', json.dumps(settings)))
    return [said for name in names if (said := retirement(name))]
