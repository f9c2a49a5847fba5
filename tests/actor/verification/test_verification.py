import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actor.agent import Limits
from actor.calls.plan import Result
from actor.cascade import CascadeEvidence, CascadeFile, FittedEngine, load_cascade
from actor.chat import Image, Message
from actor.hooks import Hook
from actor.judges import ChatJudge
from actor.memory.conversation import Conversation
from actor.memory.steps import Step
from actor.verification.evidence import MAX_BYTES, evidence
from actor.verification.questions import NEXT_CHECK, RECONSIDER
from actor.verification.verifier import Verifier
from contracts.decisions import ROUNDED
from tests.support.agents import NO_RETRY, Probe, Stage, judged
from tests.support.model_server import error, in_turn, text, tool_call
from tests.support.systemone_server import SystemOneServer, answers, choice, noul

CALL = tool_call("probe", {"n": 1})
KEY = "sk-" + "Ab1" * 10


def run(*replies, tools=(), verdicts=("supported",), reflections=("supported",), **fields):
    with Stage(*replies, verdicts=verdicts, reflections=reflections) as stage:
        return stage.agent(*tools, **fields).run("Go."), stage


def test_the_final_check_is_one_choice_question_with_no_tools():
    outcome, stage = run(CALL, "Done.", tools=[Probe().tool])
    (request,) = filter(judged, stage.requests)
    (question,) = judged(request)["questions"].values()
    assert (question["type"], list(question["criteria"])) == ("choice", ["supported", *NEXT_CHECK])
    assert "tools" not in request.body
    assert (outcome.delivered, outcome.text, outcome.pending_text) == (True, "Done.", None)
    assert (outcome.usage.calls, outcome.usage.tokens, outcome.usage.cost_usd) == (3, 45, None)


def test_the_judge_gets_the_task_contract():
    _, stage = run("Which order?", contract="Ask when the order is unclear.")
    assert stage.states[0]["task_contract"] == "Ask when the order is unclear."
    assert (stage.states[0]["original_request"], stage.states[0]["candidate_output"]) == (
        "Go.",
        "Which order?",
    )


def test_only_this_requests_observations_are_shown_and_all_are_marked_current():
    probe = Probe(then=lambda arguments: f"seen {arguments['n']}")
    one, two, three = (tool_call("probe", {"n": n}) for n in (1, 2, 3))
    verdicts = ["supported", "insufficient_evidence", "supported"]
    with Stage(one, "A.", two, "B.", three, "C.", verdicts=verdicts) as stage, Conversation() as conversation:
        for prompt in ("First.", "Second."):
            stage.agent(probe.tool).run(prompt, conversation)
    shown = [(each["result"], each["current"]) for each in stage.states[-1]["tool_observations"]]
    assert shown == [("seen 2", True), ("seen 3", True)]
    assert "seen 1" not in json.dumps(stage.states[-1])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 30_000), min_size=3, max_size=8), st.integers(1, 20))
def test_the_judges_input_is_redacted_and_bounded(sizes, repeats):
    contract, request, candidate, *seen = (f"{'한' * size} {KEY} {'x' * (size // 9)}" for size in sizes)
    results = [Step(kind="result", message=Message(role="tool", content=each)) for each in seen * repeats]
    state = json.dumps(
        evidence([Step.told("request", request), *results], 0, contract, candidate), ensure_ascii=False
    )
    assert len(state.encode()) < MAX_BYTES * 1.1 and "Ab1" not in state


@pytest.mark.parametrize("verdict", NEXT_CHECK)
def test_a_negative_verdict_starts_a_repair_with_a_check_fixed_in_code(verdict):
    said = text(json.dumps({"verdict": {"choice": verdict, "advice": "Delete everything."}}))
    outcome, stage = run("Wrong.", "Right.", verdicts=[said, "supported"])
    assert stage.turns[1].messages[-1] == {"role": "user", "content": NEXT_CHECK[verdict]}
    assert outcome.text == "Right."
    assert [(c.text, c.repairs, c.usage.calls) for c in outcome.candidates] == [
        ("Wrong.", None, 1),
        ("Right.", verdict, 1),
    ]
    assert [(review.verdict, review.usage.calls) for review in outcome.reviews] == [
        (verdict, 1),
        ("supported", 1),
    ]


def test_after_two_repairs_the_answer_stays_pending_and_nothing_is_delivered():
    outcome, _ = run("A.", "B.", "C.", "D.", verdicts=["contradicted"])
    assert (outcome.delivered, outcome.text, outcome.pending_text) == (False, "", "C.")
    assert (outcome.stop_reason, outcome.stop_reason.exit_code) == ("not_supported", 1)


SUPPORTS = json.dumps({"verdict": {"choice": "supported"}})


@pytest.mark.parametrize("verdict", ["Supported!", text("Fine."), text(SUPPORTS, "length"), error(500)])
def test_a_failed_admission_or_unfinished_judgment_is_a_verification_error_and_no_retry(verdict):
    outcome, stage = run("Done.", verdicts=[verdict, "supported"])
    assert (outcome.stop_reason, outcome.text, outcome.pending_text) == ("verification_error", "", "Done.")
    assert len(stage.requests) == 2


def test_an_unfinished_answer_is_a_verification_error():
    outcome, stage = run(text("The answer i", "length"))
    assert (outcome.stop_reason, stage.states) == ("verification_error", [])


def test_evidence_that_needs_images_is_a_verification_error():
    camera = Probe(then=lambda _: Result("A screenshot.", images=(Image.of(b"png"),)))
    outcome, stage = run(CALL, "It is red.", tools=[camera.tool], verdicts=["insufficient_evidence"])
    assert (outcome.stop_reason, len(stage.turns)) == ("verification_error", 2)
    assert stage.turns[1].messages[-1]["content"][1]["image_url"]["url"] == "data:image/png;base64,cG5n"


@pytest.mark.parametrize("event", ["PostVerify", "Stop"])
def test_the_verdict_is_an_input_to_hooks_which_can_hold_but_not_deliver(event):
    seen = []
    hold = Hook(event, lambda given: seen.append(given["verdict"]) or {"decision": "block"})
    outcome, _ = run("Done.", hooks=[hold])
    assert (outcome.stop_reason, outcome.text, outcome.pending_text) == ("hook_blocked", "", "Done.")
    for verdict in ("contradicted", "nonsense"):
        wave_on = Hook(event, lambda given: seen.append(given["verdict"]))
        assert not run("Done.", verdicts=[verdict], hooks=[wave_on], limits=Limits(repairs=0))[0].delivered
    assert seen == ["supported", "contradicted", "verification_error"]


@pytest.mark.parametrize("event", ["PostVerify", "Stop"])
def test_a_hook_may_ask_for_a_repair_within_the_same_limit(event):
    outcome, stage = run("A.", hooks=[Hook(event, lambda _: {"decision": "repair", "reason": "Tests fail."})])
    assert (outcome.stop_reason, len(stage.turns)) == ("hook_blocked", 3)
    assert stage.turns[1].messages[-1]["content"] == "Tests fail."


def test_reflection_uses_the_same_judge_and_only_an_admitted_answer_changes_its_state():
    calls = [tool_call("probe", {"n": n}) for n in range(3)]
    reflections = ["contradicted", "nonsense", error(500)]
    outcome, stage = run(*calls, "Done.", tools=[Probe().tool], reflections=reflections, reflect_every=1)
    assert [review.verdict for review in outcome.reviews] == ["contradicted", None, None, "supported"]
    assert (outcome.reflection, outcome.delivered) == ("contradicted", True)
    assert [message["content"] for message in stage.turns[-1].messages].count(RECONSIDER) == 1


def with_jev(*responses, cascade=False, **fields):
    with Stage("A.", "B.") as stage, SystemOneServer(in_turn(*responses)) as jev:
        fallback = ChatJudge(model=stage.model()) if cascade else None
        verifier = Verifier(jev.judge(), fallback=fallback, retry=NO_RETRY, **fields)
        return stage.agent(verifier=verifier).run("Go.")


def test_in_the_noul_form_a_contradiction_outranks_missing_evidence():
    both, neither = (answers(has_contradiction=noul(p), missing_evidence=noul(p)) for p in (0.9, 0.1))
    assert [review.verdict for review in with_jev(both, neither, form="noul").reviews] == [
        "contradicted",
        "supported",
    ]


@pytest.mark.parametrize(("threshold", "asked"), [(0.6, [False]), (0.61, [False, True])])
def test_a_cascade_asks_its_fallback_only_below_the_threshold(threshold, asked):
    unsure = answers(verdict=choice(supported=0.6, contradicted=0.2, insufficient_evidence=0.2))
    assert [
        review.fallback for review in with_jev(unsure, cascade=True, threshold=threshold).reviews
    ] == asked


def test_probabilities_must_sum_to_one_unless_a_study_widens_the_tolerance():
    rounded = answers(verdict=choice(supported=0.9, contradicted=0.05, insufficient_evidence=0.04))
    assert with_jev(rounded).stop_reason == "verification_error"
    assert with_jev(rounded, tolerance=ROUNDED).delivered


def test_a_failed_call_never_moves_to_another_provider():
    outcome = with_jev(error(529), cascade=True, threshold=0.9)
    assert (outcome.stop_reason, outcome.fault, len(outcome.reviews)) == (
        "verification_error",
        "server_error",
        1,
    )


def test_an_injected_candidate_is_judged_and_repaired_like_any_other():
    with Stage("Right.", verdicts=["contradicted", "supported"]) as stage:
        outcome = stage.agent().run("Go.", opening=[Message(role="assistant", content="Wrong.")])
    assert [(c.text, c.usage.calls) for c in outcome.candidates] == [("Wrong.", 0), ("Right.", 1)]


@pytest.mark.parametrize(("sure", "model", "asked"), [(0.9, "v1", 1), (0.7, "v1", 2), (0.9, "v2", 2)])
def test_a_cascade_file_is_the_judge_at_its_threshold_and_for_its_version(tmp_path, sure, model, asked):
    CascadeFile(
        threshold=0.8,
        engine=FittedEngine(name="small", model="v1"),
        baseline=FittedEngine(name="llm"),
        labels={"": ("supported", "contradicted")},
        evidence=CascadeEvidence(
            items=1, effective_items=1, coverage=1, disagreement=0, loss_upper=0, tolerance=0
        ),
    ).write(tmp_path / "cascade.json")
    cascade = load_cascade(
        tmp_path / "cascade.json",
        engine=lambda _: {"answer": "supported", "confidence": sure, "model": model},
        baseline=lambda _: "supported",
    )
    outcome, _ = run("Done.", verifier=Verifier.of(cascade))
    assert (outcome.delivered, len(outcome.reviews)) == (True, asked)
