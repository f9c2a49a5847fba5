"""Real tau2 episodes through the assay, with scripts in the models' seats."""

import re
from contextlib import closing, contextmanager
from datetime import date
from itertools import groupby

from assays import kinds
from assays.protocol import Episode, Site
from assays.tau2.config import Tau2Config
from assays.tau2.playbook.agent import PlaybookAgent
from assays.tau2.playbook.customer import call_support
from assays.tau2.playbook.rules import parse
from tests.support.model_server import text, tool_calls


@contextmanager
def opened(folder, policy_text="Help the customer.", **settings):
    """An assay whose checkout is `folder`."""
    (folder / "policy.md").write_text(policy_text)
    site = Site(folder, folder, folder, hidden=(), surface=("policy.md",), sandbox="none")
    with closing(kinds.build(Tau2Config(**settings), site)) as assay:
        yield assay


def play(assay, folder, case, seed=1):
    return assay.play(folder, Episode("commit", "train", case, 0, seed))


def is_user(request):
    return "<scenario>" in request.messages[0]["content"]


def playbook_answer(request, policy=None):
    """The telecom playbook's agent or customer behind a model's API. It needs nothing but the request.

    The agent follows `policy`, or else the rules in its system prompt.
    """
    system = request.messages[0]["content"]
    turns = groupby(request.messages[1:], lambda message: message["role"])
    first, *heard = [[part["content"] for part in parts] for role, parts in turns if role != "assistant"]
    if is_user(request):
        known, reason = (re.search(rf"{head}:\s+(.*)", system)[1] for head in ("Known info", "for call"))
        script = call_support(known, reason)
    else:
        functions = [tool["function"] for tool in request.body["tools"]]
        tools = {function["name"]: set(function["parameters"]["properties"]) for function in functions}
        script = PlaybookAgent(parse(policy or system), tools, date(2025, 2, 25)).converse(first[0])
    move = next(script)
    for parts in heard:
        move = script.send(parts)
    return text(move) if isinstance(move, str) else tool_calls(*move)
