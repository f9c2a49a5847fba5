"""A customer who says why they call, runs what they are asked to, and agrees to everything."""

import re

from assays.tau2.playbook.participant import Script
from assays.tau2.playbook.rules import calls

PLEASE_RUN = "On your phone, please run"
DO_YOU_AGREE = "Do you agree?"
TRANSFERRED = "YOU ARE BEING TRANSFERRED TO A HUMAN AGENT. PLEASE HOLD ON."
BETWEEN_RESULTS = "\n\n"

_FIRST_PERSON = {"you are": "I am", "you mobile": "my mobile", "your": "my", "you": "I"}


def call_support(identity: str, complaint: str) -> Script[None]:
    (heard,) = yield _in_first_person(f"{identity} {complaint}")
    while heard.startswith(PLEASE_RUN) or heard.endswith(DO_YOU_AGREE):
        if heard.startswith(PLEASE_RUN):
            results = yield calls(heard)
            (heard,) = yield BETWEEN_RESULTS.join(re.sub(r"\n+", "\n", r).strip() or "Done." for r in results)
        else:
            (heard,) = yield "Yes, please go ahead."
    yield "###TRANSFER###" if heard == TRANSFERRED else "###STOP###"


def _in_first_person(text: str) -> str:
    pattern = rf"\b({'|'.join(_FIRST_PERSON)})\b"
    text = re.sub(pattern, lambda match: _FIRST_PERSON[match[0].lower()], text, flags=re.IGNORECASE)
    return text.replace(". my ", ". My ")
