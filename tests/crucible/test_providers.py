"""Whole campaigns against a loopback server that misbehaves."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter

import pytest

import crucible
from actor.chat import Retry
from assays.tau2.playbook.telecom import playbook
from crucible.search import supervisor
from tests.support.campaigns import World, verdicts
from tests.support.model_server import HANG_UP, ModelServer, error, in_turn, text, tool_call
from tests.support.repos import files_in, make_repo
from tests.support.tau2 import playbook_answer

KEY = "plain-key-0123456789"
CAMPAIGN = """
name = "flaky"
surface = ["policy.md"]
jobs = 8
search.strategy = "single"
producer.command = ["cp", "whole.md", "policy.md"]
tasks = {{ train = 6, sealed = 0, trials = 1 }}
budget = {{ attempts = 1, cost_usd = 3 }}
[assay]
kind = "tau2"
domain = "telecom"
agent = {model}
user = {model}
"""
PRICE = 0.01
"""Of a call, which always reads 10 tokens."""
WAIT = 0.2


class Provider:
    """Fails 5% of calls, and all of them while `broken` is set."""

    def __init__(self):
        self.dice, self.broken, self.broken_from = random.Random(3), None, 0
        self.sent, self.answered, self.not_before, self.early = Counter(), 0, {}, 0
        self.faults = {
            "rate_limit": error(429, f"Slow down, {KEY}", headers={"Retry-After": WAIT}),
            "server_error": error(503, headers={"Retry-After": 0}),
            "transport": HANG_UP,
            "empty_reply": text(""),
            "timeout": text("Too late.").after(60),
        }

    def __call__(self, request):
        if self.broken and self.answered >= self.broken_from:
            self.sent["refused"] += 1
            return self.broken
        call = json.dumps(request.body)
        self.early += time.monotonic() < self.not_before.pop(call, 0)
        if self.dice.random() >= 0.05:
            self.answered += 1
            return playbook_answer(request)
        name = min(self.faults, key=self.sent.__getitem__)
        self.sent[name] += 1
        if name == "rate_limit" and len(request.messages) > 4:  # Both arms open with the same call.
            self.not_before[call] = time.monotonic() + WAIT
        return self.faults[name]


def test_passing_faults_cost_no_verdict_and_a_bad_key_or_spent_quota_only_pauses(tmp_path):
    provider, printed = Provider(), []

    def run(command):
        line = [sys.executable, "-P", "-m", "crucible", command, "--json"]
        done = subprocess.run(line, cwd=tmp_path, env=os.environ | {"MODEL_PASS": KEY}, capture_output=True)
        printed.append(done.stdout + done.stderr)
        return done.returncode, json.loads(done.stdout)

    with ModelServer(provider, record=False) as server:
        access = f'base_url = "{server.url}", api_key_env = "MODEL_PASS", timeout = 6'
        model = f'{{ name = "openai/scripted", {access}, prices = {{ input = {PRICE * 1e5}, output = 0 }} }}'
        campaign = CAMPAIGN.format(model=model)
        make_repo(tmp_path, {"policy.md": playbook([]), "whole.md": playbook(), "crucible.toml": campaign})
        for provider.broken, provider.broken_from, cause in (
            (error(401, f"Wrong key: {KEY}"), 0, "authentication"),
            (error(429, headers={"Retry-After": 7200}), 60, "7,200 s"),
        ):
            code, status = run("search")
            assert (code, status["stop_reason"]) == (3, "outage") and cause in status["stop_detail"]
            assert provider.sent.pop("refused") <= 8
        provider.broken = None
        code, status = run("search")

    spend = status["spend"]
    assert (code, [attempt["verdict"] for attempt in status["attempts"]]) == (0, ["KEEP"])
    assert spend["episodes"] - spend["faults"] == 12
    assert provider.sent.keys() == provider.faults.keys() and not provider.early
    assert spend["retried_calls"] >= provider.sent.total()
    assert spend["at_least"]["calls"] == provider.answered + spend["retried_calls"] + spend["faults"]
    billed = PRICE * (provider.answered + provider.sent["empty_reply"])
    assert (spend["cost_usd"], spend["at_least"]["cost_usd"]) == (None, pytest.approx(billed))
    campaign = crucible.Campaign(tmp_path / "crucible.toml")
    campaign.report(tmp_path / "report.html")
    campaign.export(tmp_path / "export", "csv")
    campaign.bundle(tmp_path / "bundle")
    assert not any(KEY.encode() in data for data in (*printed, *files_in(tmp_path).values()))


@pytest.mark.parametrize(("failures", "expected"), [(10, ["REJECT", "KEEP"]), (15, ["REJECT"])])
def test_a_producers_model_that_has_worked_is_waited_for(tmp_path, monkeypatch, failures, expected):
    def writes(policy):
        return tool_call("write_file", {"path": "policy.md", "content": json.dumps(policy)}), "Done."

    monkeypatch.setattr(supervisor, "PRODUCER_RETRY", Retry(retries=2, first_wait=0))
    burst = [error(429, headers={"Retry-After": 0})] * failures
    with ModelServer(in_turn(*writes({"rate": 0, "note": 1}), *burst, *writes({"rate": 1}))) as server:
        world = World.make(tmp_path, [{}, {}])
        world.config["producer"] = {}
        world.config["producer.model"] = {"name": "openai/scripted", "base_url": server.url}
        assert verdicts(world.configure().campaign.search()) == expected


def test_a_dropped_connection_erases_nothing_that_the_producer_is_known_to_have_spent(tmp_path):
    def edit(note):
        policy = json.dumps({"rate": 0, "note": note})
        return tool_call("write_file", {"path": "policy.md", "content": policy}), HANG_UP, "Done."

    with ModelServer(in_turn(*edit(1), *edit(2), *edit(3), *edit(4))) as server:
        world = World.make(tmp_path, [{}] * 4).control(cost=0.0)
        world.config["producer"] = {}
        world.config["producer.model"] = {"name": "openai/scripted", "base_url": server.url}
        world.config["producer.model.prices"] = {"input": 1e5, "output": 0}
        world.config["budget"]["cost_usd"] = 3
        status = world.configure().campaign.search()
    producer = status["spend"]["roles"]["producer"]
    assert (status["stop_reason"], producer["cost_usd"], producer["at_least"]["cost_usd"]) == (
        "cost_usd",
        None,
        4,
    )
