"""The daemon's doors in this process, and the daemon as a process of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager

from actor.doors.channels.channel import channels
from actor.doors.jobs import Jobs
from actor.doors.workers import DaemonContext, ThreadGroup
from actor.settings import Settings
from tests.support.waiting import until

AGENT = [sys.executable, "-P", "-m", "crucible", "agent"]
MODEL = ["--model", "openai/scripted", "--reflect-every", "0"]


def echo(stage):
    """Have the agent answer with all that users have said in its conversation."""
    stage.scripts[None] = lambda request: "+".join(
        m["content"] for m in request.messages if m["role"] == "user"
    )
    return stage


@contextmanager
def daemon_context(home, agent, **settings):
    """With the channels of these settings listening."""
    with Jobs(home) as jobs:
        context = DaemonContext(agent, home, jobs, ThreadGroup())
        try:
            for channel in channels(Settings(**settings), context):
                context.threads.start(channel.listen, awaited=channel.service.name == "slack")  # no long poll
            yield context
        finally:
            context.threads.stop(30)
        assert context.threads.failure is None


def settled(context, count):
    """The channels' jobs, once there are this many and none is open."""
    until(lambda: context.jobs.sql("SELECT count(*) AS n FROM jobs WHERE NOT open")[0]["n"] >= count)
    return context.jobs.latest(("telegram", "slack"), None, 1000)


@contextmanager
def daemon(stage, *options):
    """It has begun to serve. `.said` is what it logged until then."""
    variables = os.environ | {"OPENAI_BASE_URL": stage.url}
    command = [*AGENT, "serve", *MODEL, *options]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.said = ""
            while "Serving" not in process.said:
                line = process.stderr.readline()
                assert line, process.said
                process.said += line
            yield process
        finally:
            process.kill()
