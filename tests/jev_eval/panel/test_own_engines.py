"""Engines that users have already, and the cascade that their study writes."""

import pytest

from actor.cascade import load_cascade
from actor.judges import ask
from actor.user_judges import PromptJudge
from contracts.decisions import Choice
from contracts.errors import UserError
from jev_eval import studies
from tests.support.model_server import ModelServer, Response, error, in_turn, text
from tests.support.studies import MARKER, edit, jev_answer, number_in
from tests.support.systemone_server import answers, choice

FUNCTION = """
def decide(state):
    number = int(state["text"].split()[-1])
    return ("odd", 0.55) if number % 5 == 0 else (["even", "odd"][number % 2], 0.9)
"""
OWN = """
[engines.llm]
kind = "prompt"
model = {{ name = "openai/scripted", base_url = "{url}" }}
prompt = 'Reply like {{"a": 1}}. Even or odd? {{text}}'

[engines.mine]
kind = "python"
function = "judge.py:decide"
"""


def own(lab, top="", more=""):
    lab.write(top=top)
    (lab.folder / "judge.py").write_text(FUNCTION)
    lab.file.write_text(
        lab.file.read_text().partition("[engines.llm]")[0] + OWN.format(url=lab.llm.url) + more
    )
    lab.llm.answer = lambda request: (
        f"{MARKER} is secret.\n**Verdict:** {['Even', 'Odd'][number_in(request) % 2]}"
    )


def test_a_prompt_a_function_and_a_log_run_export_and_recompute(lab):
    own(lab, more='[engines.old]\nkind = "log"\nfile = "log.csv"\n[limits]\ncalls = 40')
    rows = "".join(f"{n:03},old,even,0.7,0.001\n" for n in range(20))
    (lab.folder / "log.csv").write_text(f"item_id,engine,answer,confidence,cost_usd\n{rows}")
    engines = lab.run()["engines"]
    assert [engines[name]["accuracy"] for name in ("llm", "mine", "old")] == [1, 0.9, 0.5]
    assert (engines["mine"]["cost_usd"], engines["old"]["cost_usd"]) == (None, pytest.approx(0.02))
    assert (
        lab.llm.requests[0].messages[0]["content"].startswith(f'Reply like {{"a": 1}}. Even or odd? {MARKER}')
    )
    studies.export(lab.runs, public := lab.folder / "public")
    assert not any(MARKER in path.read_text() for path in public.iterdir())
    assert studies.recompute(public, {})["engines"]["mine"]["auroc"] == engines["mine"]["auroc"] > 0.9


def test_a_study_writes_a_cascade_that_runs_and_serves_only_its_question_and_code(lab):
    own(lab, top="thresholds = { mine = 0.8 }")
    (path,) = lab.run()["cascades"]
    cascade = load_cascade(path, folder=lab.folder)
    found = [cascade.ask({"text": f"{MARKER} {number}"}) for number in (3, 10)]
    assert [(each.answer, each.engine) for each in found] == [("odd", "mine"), ("even", "llm")]
    with pytest.raises(UserError, match="states with text"):
        cascade.ask({"message": "3"})
    other = {"parity": Choice(instructions="Is the page odd or even?", criteria={"even": "", "odd": ""})}
    with pytest.raises(UserError, match="another question"):
        load_cascade(path, folder=lab.folder, questions=other)
    edit(lab.folder / "judge.py", "0.55", "0.85")
    with pytest.raises(UserError, match=r"mine is not as it was fitted \(sha256\)"):
        load_cascade(path, folder=lab.folder)


def test_a_cascade_admits_as_its_study_did_and_survives_a_failed_first_call(lab):
    lab.write(top="thresholds = { jev = 0.8 }")
    cascade = load_cascade(lab.run()["cascades"][0])
    lab.jev.answer = in_turn(answers(parity=choice(even=0.9, odd=0.09)), error(503))
    assert [cascade.ask({"text": f"{MARKER} 2"}).fell_back for _ in range(2)] == [False, True]


def test_a_cascade_that_its_test_refuted_does_not_load(lab):
    lab.write(items=100, top="thresholds = { jev = 0.5 }")
    with pytest.raises(UserError, match="loses too much"):
        load_cascade(lab.run()["cascades"][0])


@pytest.mark.parametrize("empty", [Response(b""), text("")])
def test_a_study_with_a_retried_empty_reply_exports(lab, empty):
    lab.write(items=2)
    first, answer = [empty], lab.llm.answer
    lab.llm.answer, lab.jev.answer = lambda request: first.pop() if first else answer(request), jev_answer
    assert lab.run()["engines"]["llm"]["replaced"] == 1
    studies.export(lab.runs, lab.folder / "public")
    assert studies.recompute(lab.folder / "public", {})["engines"]["llm"]["failed_tries"] == {
        "empty_reply": 1
    }


def test_a_prompt_must_show_the_state_and_a_log_must_hold_every_item(lab):
    own(lab, more='[engines.old]\nkind = "log"\nfile = "log.csv"')
    (lab.folder / "log.csv").write_text("item_id,engine,answer\n000,old,even\n")
    with pytest.raises(UserError, match="no answer of old to the item 001"):
        lab.run()
    edit(lab.file, "{text}", "{txt}")
    with pytest.raises(UserError, match=r"never shows \{text\}"):
        lab.run()


def test_a_reply_in_words_is_read_only_where_its_label_stands_alone():
    replies = {
        "Correct.": ("correct", None),
        "Incorrect - it says 3.\nConfidence: 80%": ("incorrect", 0.8),
        "<think>Correct?</think>My rating: [[incorrect]]": ("incorrect", None),
        '```json\n{"reason": "Fine.", "Verdict": "CORRECT", "confidence": 0.7}\n```': ("correct", 0.7),
        "This is not correct.": None,
        "Correct\nOn second thought: incorrect": None,
    }
    question = {"q": Choice(instructions="?", criteria={"correct": "", "incorrect": ""})}
    with ModelServer(lambda request: request.messages[0]["content"]) as server:
        judge = PromptJudge(model=server.model(), prompt="{text}")
        said = {reply: ask(judge, reply, question).answers.get("q") for reply in replies}
    assert {reply: each and (each.label, each.confidence) for reply, each in said.items()} == replies
