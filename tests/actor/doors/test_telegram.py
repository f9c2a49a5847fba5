import logging
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actor.calls.plan import Safety
from actor.doors.channels import telegram as client
from actor.doors.channels.channel import MAX_PARTS, parts
from actor.doors.channels.service import RetryLater, units
from actor.doors.jobs import Job, Jobs
from actor.settings import TelegramSettings
from contracts.errors import UserError
from tests.support.agents import Probe, Stage
from tests.support.chat_services import TELEGRAM_TOKEN, TelegramServer, telegram_error
from tests.support.doors import daemon_context, echo, settled
from tests.support.model_server import HANG_UP, Response, tool_call
from tests.support.waiting import until


@pytest.fixture
def stage():
    with echo(Stage("")) as stage:
        yield stage


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


@pytest.fixture
def serving(home, stage, telegram):
    def start(*tools, chats=(1, -100), **settings):
        return daemon_context(
            home, stage.agent(*tools), telegram={"chats": chats, "url": telegram.root, **settings}
        )

    return start


def test_an_unbound_chat_is_ignored_and_named_once(serving, telegram, stage, capsys):
    with serving() as context:
        for chat, text in ((2, "stranger"), (2, "again"), (1, "bound")):
            telegram.say(chat, text)
        settled(context, 1)
    assert [(sent["chat_id"], sent["text"]) for sent in telegram.sent] == [(1, "bound")]
    assert len(stage.turns) == 1
    assert capsys.readouterr().err.count("chat 2 is not bound") == 1


def test_old_history_is_paged_through_and_not_answered(serving, telegram):
    for _ in range(250):
        telegram.say(1, "old", date=int(time.time()) - 60)
    with serving() as context:
        telegram.say(1, "new")
        settled(context, 1)
        until(lambda: not telegram.updates)
    assert telegram.texts == ["new"]


def test_bots_edits_stickers_and_unlisted_users_are_ignored(serving, telegram):
    with serving(users=[7]) as context:
        telegram.say(1, "bot", **{"from": {"id": 7, "is_bot": True}})
        telegram.say(1, "edit", kind="edited_message")
        telegram.say(1, None, sticker={})
        telegram.say(1, "unlisted", user=8)
        telegram.say(1, "listed")
        settled(context, 1)
    assert telegram.texts == ["listed"]


def test_a_post_in_a_bound_channel_is_answered_once_and_no_answer_is(serving, telegram):
    with serving(chats=[-100, -200]) as context:
        post = {"kind": "channel_post", "user": None, "sender_chat": {"id": -200}}
        telegram.say(-200, "another bot's answer", reply_to_message={"message_id": 1}, **post)
        telegram.say(-100, "its copy in the group", sender_chat={"id": -200}, is_automatic_forward=True)
        telegram.say(-200, "post", **post)
        telegram.say(-100, "anonymous", sender_chat={"id": -100}, **{"from": {"id": 9, "is_bot": True}})
        settled(context, 2)
    assert {(sent["chat_id"], sent["text"]) for sent in telegram.sent} == {
        (-200, "post"),
        (-100, "anonymous"),
    }
    assert "channel_post" in telegram.allowed


def test_a_topic_is_one_conversation_across_restarts(serving, telegram):
    with serving() as context:
        telegram.say(-100, "a", topic=5)
        telegram.say(-100, "b", topic=6)
        telegram.say(-100, "c", message_thread_id=1)
        settled(context, 3)
    telegram.say(-100, "d", topic=5)
    with serving() as context:
        settled(context, 4)
    found = {(sent.get("message_thread_id"), sent["text"]) for sent in telegram.sent}
    assert found == {(5, "a"), (6, "b"), (None, "c"), (5, "a+d")}


def test_a_message_that_comes_twice_is_handled_once(serving, telegram, stage):
    with serving() as context:
        telegram.say(1, "a", message_id=900)
        settled(context, 1)
    telegram.say(1, "a", message_id=900)
    with serving() as context:
        telegram.say(1, "b")
        settled(context, 2)
    assert telegram.texts == ["a", "a+b"]


def test_update_ids_may_start_lower_after_an_idle_spell(serving, telegram, monkeypatch):
    monkeypatch.setattr(client, "POLL_SECONDS", 0.05)
    with serving() as context:
        telegram.say(1, "a")
        settled(context, 1)
        polls = len(telegram.times("getUpdates"))
        until(lambda: len(telegram.times("getUpdates")) > polls + 2)
        telegram.next_update = 3
        telegram.say(1, "b")
        settled(context, 2)
    assert telegram.texts == ["a", "a+b"]


def test_a_slow_thread_keeps_its_order_and_blocks_no_other(serving, telegram, stage):
    release, usual = threading.Event(), stage.scripts[None]

    def slowly(request):
        assert request.messages[-1]["content"] != "slow" or release.wait(60)
        return usual(request)

    stage.scripts[None] = slowly
    with serving() as context:
        for chat, text in ((1, "slow"), (1, "b"), (1, "c"), (-100, "other")):
            telegram.say(chat, text)
        until(lambda: telegram.sent)
        release.set()
        settled(context, 4)
    assert telegram.texts == ["other", "slow", "slow+b", "slow+b+c"]


def test_an_effect_is_denied_and_a_held_answer_is_not_sent(serving, telegram, stage):
    probe, replies = Probe(safety=Safety.WRITE), iter([tool_call("probe", {})])
    stage.scripts |= {None: lambda _: next(replies, "A false claim."), "verdict": lambda _: "contradicted"}
    with serving(probe.tool) as context:
        telegram.say(1, "Go.")
        settled(context, 1)
    assert probe.calls == [] and "nobody is here" in stage.results[0]
    assert (
        len(telegram.sent) == 1 and "not_supported" in telegram.texts[0] and "claim" not in telegram.texts[0]
    )


def test_a_long_reply_is_split_and_stays_text(serving, telegram, stage):
    answer = "😀 @someone <b>*x*</b> https://example.com " + "😀" * 3000
    stage.scripts[None] = lambda _: answer
    with serving() as context:
        telegram.say(1, "Go.")
        (job,) = settled(context, 1)
    assert "".join(telegram.texts) == answer
    assert [(reply["state"], reply["receipt"]) for reply in job["replies"]] == [("sent", "2"), ("sent", "3")]
    assert telegram.sent[0]["entities"] == [{"type": "code", "offset": 3, "length": 8}]
    assert all(
        "parse_mode" not in sent and sent["link_preview_options"]["is_disabled"] for sent in telegram.sent
    )


@given(st.text("ab 😀\n", max_size=200), st.integers(2, 40))
def test_parts_fit_and_lose_only_white_space(text, longest):
    found = parts(text, longest)
    assert all(part.strip() for part in found) and 1 <= len(found) <= MAX_PARTS + 1
    if text.strip():
        assert all(units(part) <= longest for part in found[:MAX_PARTS])
        whole, sent = "".join(text.split()), "".join("".join(found[:MAX_PARTS]).split())
        assert whole.startswith(sent) and (whole == sent) == (len(found) <= MAX_PARTS)


def test_a_rate_limit_is_waited_out(serving, telegram):
    for method in ("getUpdates", "sendMessage"):
        telegram.plan(method, telegram_error(429, "Too Many Requests: retry after 1", retry_after=1))
    with serving() as context:
        telegram.say(1, "a")
        settled(context, 1)
    assert telegram.texts == ["a"]
    assert all(times[1] - times[0] >= 1 for times in map(telegram.times, ("getUpdates", "sendMessage")))


def test_polling_outlasts_errors_and_no_token_is_shown_or_stored(serving, telegram, home, capsys, caplog):
    caplog.set_level(logging.DEBUG)
    conflict = telegram_error(409, "Conflict: can't use getUpdates method while webhook is active")
    leaky = telegram_error(401, f"Unauthorized: /bot{TELEGRAM_TOKEN}/getUpdates")
    telegram.plan("getUpdates", conflict, leaky, Response(b"<html>", 502), HANG_UP)
    with serving() as context:
        telegram.say(1, f"Is {TELEGRAM_TOKEN} yours?")
        settled(context, 1)
    logged = capsys.readouterr().err + caplog.text
    assert "delete its webhook" in logged and "Check TELEGRAM_BOT_TOKEN" in logged
    stored = b"".join(file.read_bytes() for file in home.folder.rglob("*") if file.is_file())
    assert b"yours?" in stored and "telegram-secret" not in f"{logged}{stored}{telegram.texts}"


@pytest.mark.parametrize(
    ("turn", "state"),
    [
        (lambda usual: usual() and HANG_UP, "uncertain"),
        (telegram_error(500, "Internal Server Error"), "uncertain"),
        (telegram_error(403, "Forbidden: bot was blocked by the user"), "rejected"),
    ],
)
def test_a_failed_reply_is_not_sent_again_and_the_thread_goes_on(serving, telegram, turn, state):
    telegram.plan("sendMessage", turn)
    with serving() as context:
        telegram.say(1, "a")
        telegram.say(1, "b")
        jobs = settled(context, 2)
    assert [job["replies"][0]["state"] for job in jobs] == [state, "sent"]
    assert len(telegram.times("sendMessage")) == 2


def test_a_reply_that_never_left_may_be_tried_again(home):
    with TelegramServer() as gone:
        settings = TelegramSettings(chats=[1], url=gone.root)
    with Jobs(home) as jobs, pytest.raises(RetryLater, match="cannot be reached"):
        job = Job(door="telegram", source="1", key="4242-1", conversation="c", prompt="a")
        client.Telegram(settings, jobs).send(job, "a")


def test_a_damaged_conversation_or_text_stops_no_other(serving, telegram, home):
    (folder := home.folder / "conversations/telegram_1").mkdir(parents=True)
    (folder / "checkpoints.sqlite").write_text("damaged" * 100)
    with serving() as context:
        telegram.say(1, "a")
        telegram.say(-100, "half \ud83d")
        assert [job["ended"] for job in settled(context, 2)] == ["failed", "delivered"]


def test_unbinding_drops_what_was_owed(serving, telegram):
    telegram.plan("sendMessage", telegram_error(429, "Too Many Requests", retry_after=600))
    with serving():
        telegram.say(1, "a")
        until(lambda: telegram.times("sendMessage"))
    with serving(chats=[-100]) as context:
        telegram.say(-100, "b")
        settled(context, 2)
    assert telegram.texts == ["b"]


@pytest.mark.parametrize("token", ["", "not a token", "1:wrong-token"])
def test_a_bad_token_stops_the_start(serving, monkeypatch, token):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", token)
    with pytest.raises(UserError, match="TELEGRAM_BOT_TOKEN") as raised, serving():
        pass
    assert not token or token not in str(raised.value)
