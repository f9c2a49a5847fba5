import pytest

from contracts.errors import UserError
from tests.support.agents import Stage
from tests.support.chat_services import SLACK_USER_TOKEN, SlackServer, slack_error
from tests.support.doors import MODEL, daemon_context, echo, settled
from tests.support.model_server import HANG_UP, Response
from tests.support.waiting import until


@pytest.fixture
def slack():
    with SlackServer(page=3) as server:
        yield server


@pytest.fixture
def serving(home, slack):
    with echo(Stage("")) as stage:

        def start(channels=("C1",), **more):
            settings = {"channels": channels, "url": slack.root, "poll_seconds": 0.05, **more}
            return daemon_context(home, stage.agent(), slack=settings)

        yield start


def polled_again(slack):
    polls = len(slack.times("conversations.history"))
    until(lambda: len(slack.times("conversations.history")) > polls + 4)


def test_only_new_messages_of_bound_channels_are_answered(serving, slack):
    slack.say("C1", "old reply", slack.say("C1", "old"))
    with serving() as context:
        slack.say("C2", "unbound")
        new = slack.say("C1", "new")
        settled(context, 1)
        polled_again(slack)
    assert [(sent["channel"], sent["thread_ts"], sent["text"]) for sent in slack.sent] == [("C1", new, "new")]
    assert all(request.body.get("channel") != "C2" for request in slack.requests)


def test_pages_of_messages_and_replies_are_caught_up_after_a_restart(serving, slack):
    with serving() as context:
        thread = slack.say("C1", "t")
        settled(context, 1)
    for number in range(7):
        slack.say("C1", f"m{number}")
        slack.say("C1", str(number), thread)
    with serving() as context:
        settled(context, 15)
    within = [sent["text"] for sent in slack.sent if sent["thread_ts"] == thread]
    assert within == ["+".join("t0123456"[:length]) for length in range(1, 9)]
    assert sorted(set(slack.texts) - set(within)) == [f"m{number}" for number in range(7)]


def test_a_new_reply_in_a_thread_far_back_is_answered(serving, slack):
    thread = slack.say("C1", "old")
    slack.say("C1", "old reply", thread)
    for _ in range(10):
        slack.say("C1", "old")
    with serving() as context:
        polled_again(slack)
        slack.say("C1", "new", thread)
        settled(context, 1)
    assert [(sent["thread_ts"], sent["text"]) for sent in slack.sent] == [(thread, "new")]


def test_bots_joins_edits_and_unlisted_users_are_ignored_and_a_broadcast_counts_once(serving, slack):
    with serving(users=["U1"]) as context:
        thread = slack.say("C1", "a")
        settled(context, 1)
        slack.find("C1", thread).update(text="edited", edited={"user": "U1", "ts": thread})
        slack.say("C1", "bot", bot_id="B2")
        slack.say("C1", "joined", subtype="channel_join")
        slack.say("C1", "unlisted", user="U2")
        slack.say("C1", "b", thread)
        slack.say("C1", "c", thread, subtype="thread_broadcast")
        settled(context, 3)
        polled_again(slack)
    assert slack.texts == ["a", "a+b", "a+b+c"]


def test_text_stays_text(serving, slack):
    with serving() as context:
        slack.say("C1", "<!channel> & <https://example.com|here> &lt;")
        (job,) = settled(context, 1)
    assert job["prompt"] == "<!channel> & <https://example.com|here> &lt;"
    (sent,) = slack.sent
    assert sent["text"] == "&lt;!channel&gt; &amp; &lt;https://example.com|here&gt; &amp;lt;"
    assert sent["parse"] == "none"
    assert [sent[name] for name in ("mrkdwn", "link_names", "unfurl_links", "unfurl_media")] == [False] * 4


def test_a_rate_limit_is_waited_out_and_paging_goes_on_where_it_was(serving, slack):
    with serving():
        polled_again(slack)
    for number in range(5):
        slack.say("C1", str(number))
    limited = slack_error("ratelimited", 429, Retry_After=1)

    def limit_once(usual):
        if not slack.requests[-1].body.get("cursor"):
            slack.plan("conversations.history", limit_once)
            return usual()
        return limited

    slack.plan("conversations.history", limit_once)
    slack.plan("chat.postMessage", limited)
    with serving() as context:
        settled(context, 5)
    assert sorted(slack.texts) == list("01234")
    reads = [request.body.get("cursor") for request in slack.requests if "history" in request.path]
    first, times = next(n for n, cursor in enumerate(reads) if cursor), slack.times("conversations.history")
    assert reads[first + 1] == reads[first] and times[first + 1] - times[first] >= 1
    assert slack.times("chat.postMessage")[-1] - slack.times("chat.postMessage")[0] >= 1


def test_errors_and_one_bad_channel_do_not_stop_the_others(serving, slack, capsys):
    slack.plan("conversations.history", slack_error("fatal_error"), Response(b"<html>", 503), HANG_UP)
    with serving(["C404", "C1"]) as context:
        slack.say("C1", "a")
        settled(context, 1)
        polled_again(slack)
    assert slack.texts == ["a"]
    assert capsys.readouterr().err.count("C404: Slack answered channel_not_found") == 1


@pytest.mark.parametrize(
    ("turn", "state"),
    [
        (lambda usual: usual() and HANG_UP, "uncertain"),
        (slack_error("internal_error"), "uncertain"),
        (slack_error("is_archived"), "rejected"),
    ],
)
def test_a_failed_reply_is_not_sent_again(serving, slack, turn, state):
    slack.plan("chat.postMessage", turn)
    with serving() as context:
        slack.say("C1", "a")
        (job,) = settled(context, 1)
    assert job["replies"][0]["state"] == state and len(slack.times("chat.postMessage")) == 1


def test_a_thread_that_is_gone_hides_no_other(serving, slack):
    with serving() as context:
        slack.plan("conversations.replies", slack_error("thread_not_found"))
        slack.say("C1", "bot", bot_id="B2", latest_reply="9999999999.000000")
        slack.say("C1", "b", slack.say("C1", "a"))
        settled(context, 2)
    assert slack.texts == ["a", "a+b"]


def test_a_user_token_reads_threads_and_never_posts(serving, slack, monkeypatch):
    monkeypatch.setenv("SLACK_USER_TOKEN", SLACK_USER_TOKEN)
    slack.threads_need_user = True
    with serving() as context:
        slack.say("C1", "b", slack.say("C1", "a"))
        settled(context, 2)
    assert slack.texts == ["a", "a+b"]
    assert all("xoxb" in each.headers["authorization"] for each in slack.requests if "post" in each.path)


def test_a_bad_token_stops_the_start(serving, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-revoked")
    with pytest.raises(UserError, match=r"invalid_auth.*SLACK_BOT_TOKEN"), serving():
        pass


def test_a_name_in_place_of_an_id_is_refused(home, slack, command):
    (home.folder / "settings.toml").write_text(f'[slack]\nchannels = ["#general"]\nurl = "{slack.root}"')
    code, document = command("serve", *MODEL)
    assert code == 2 and "line 2" in document["error"] and "not a name" in document["error"]
