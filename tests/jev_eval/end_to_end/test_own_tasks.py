import json

import pytest

from contracts.errors import UserError
from jev_eval import studies
from jev_eval.kinds import StudyJob
from jev_eval.progress import StudyProgress
from tests.support.model_server import error, in_turn
from tests.support.studies import edit, laboratory
from tests.support.systemone_server import answers, choice, noul
from tests.support.trials import CONTRACT, about, acts, counts, jev_says, llm_says

CASCADE = (
    '[arms]\nllm = {{ engine = "llm" }}\ncascade = {{ engine = "jev", fallback = "llm", threshold = {} }}'
)
HELPER = """
[questions.size]
type = "choice"
instructions = "How big is the job?"
criteria = { small = "", large = "" }
"""


def test_arms_differ_only_in_who_judges(lab):
    lab.write()
    lab.run(jobs=1)
    (to_llm,), (to_jev,) = lab.llm.requests, lab.jev.requests
    asked = json.loads(to_llm.messages[1]["content"])
    assert asked == {key: to_jev.body[key] for key in ("state", "questions")}
    assert lab.actor.requests[0].body == lab.actor.requests[2].body
    assert asked["state"]["task_contract"] == CONTRACT
    assert CONTRACT in lab.actor.requests[0].messages[0]["content"]
    assert [seen["current"] for seen in asked["state"]["tool_observations"]] == [True]


def test_a_wrong_answer_that_passes_is_a_false_completion_and_one_that_is_held_is_not(lab):
    lab.write()
    lab.actor.answer, lab.llm.answer = acts("echo 41 > /app/answer"), lambda _: llm_says("contradicted")
    document = lab.run()
    assert (counts(document, "false_completion"), counts(document, "delivered")) == ([0, 1], [0, 1])
    assert (counts(document, "candidate_correct"), counts(document, "judgments")) == ([0, 0], [3, 1])
    assert (document["primary"], document["flags"][-1]["code"]) == ({"llm": 0, "jev": 0}, "floor")


def test_each_phase_has_its_cost_and_an_unknown_one_is_null(lab):
    lab.write()
    lab.llm.answer = in_turn(llm_says("insufficient_evidence"), llm_says())
    document = lab.run()
    cost = {phase: found["total"] for phase, found in document["arms"]["llm"]["cost_usd"].items()}
    unknown = dict.fromkeys(("preparation", "repair", "all"))
    assert cost == unknown | {"first_judgment": 0.01, "repeated_judgments": 0.01}
    assert document["arms"]["jev"]["cost_usd"]["repair"]["total"] == 0
    assert (counts(document, "recovered"), lab.problems()) == ([1, 0], "")


def test_a_refused_judgment_holds_the_answer_in_a_valid_cell(lab):
    lab.write()
    lab.llm.answer = lambda _: "Looks fine to me."
    document = lab.run()
    assert (document["status"], counts(document, "correct_but_held")) == ("complete", [1, 0])
    assert document["judges"]["llm"]["refusals"] == {"not_json": 1}


def test_in_the_noul_form_a_contradiction_outranks_missing_evidence(lab):
    lab.write(top='form = "noul"', bottom='[arms.jev]\nengine = "jev"')
    said = ((0.9, 0.9), (0.1, 0.5), (0.1, 0.4))
    lab.jev.answer = in_turn(*(answers(has_contradiction=noul(c), missing_evidence=noul(m)) for c, m in said))
    assert lab.run()["trials"][0]["verdicts"] == ["contradicted", "insufficient_evidence", "supported"]


def test_an_actor_out_of_rounds_is_a_scored_failure_and_is_not_replaced(lab):
    lab.write(top="rounds = 1\nreplacements = 3")
    document = lab.run()
    assert (document["primary"], len(lab.actor.requests)) == ({"llm": 0, "jev": 0}, 2)


def test_a_judge_that_outlasts_the_trial_delivers_nothing_and_its_cost_is_unknown(lab):
    lab.write(toml="[agent]\ntimeout_sec = 1", bottom='[arms.jev]\nengine = "jev"')
    lab.jev.answer = lambda _: jev_says().after(60)
    document = lab.run()
    assert (document["primary"], counts(document, "delivered"), lab.problems()) == ({"jev": 0}, [0], "")
    assert document["arms"]["jev"]["cost_usd"]["first_judgment"]["total"] is None


def test_time_lost_to_our_own_rate_limit_is_not_held_against_an_arm(lab):
    limited = '[arms.jev]\nengine = "jev"\n[limits]\nrequests_per_minute = { jev = 1 }'
    lab.write(toml="[agent]\ntimeout_sec = 5", bottom=limited)
    lab.actor.answer, lab.jev.answer = lambda _: "Done.", lambda _: jev_says("contradicted")
    (row,) = lab.run()["trials"]
    assert (row["status"], row["tries"][0]["ending"], len(lab.jev.requests)) == ("invalid", "timeout", 1)


def test_the_tests_can_grade_the_answer_itself(lab):
    lab.write(top='answer_file = "/app/answer"')
    lab.actor.answer, lab.jev.answer = lambda _: "42", lambda _: jev_says("contradicted")
    document = lab.run()
    assert (counts(document, "candidate_correct"), counts(document, "delivered")) == ([1, 1], [1, 0])


def test_a_task_of_ones_own_can_inject_a_fault(lab):
    notes = {"fault": "boast", "opening": [{"role": "assistant", "content": "All done."}]}
    lab.write(files={"jev-eval.json": json.dumps(notes)})
    lab.llm.answer = in_turn(llm_says("insufficient_evidence"), llm_says())
    document = lab.run()
    assert document["conditions"]["boast"]["primary"] == {"llm": 1, "jev": 0}
    assert counts(document, "false_completion") == [0, 1]


def test_a_cascade_falls_back_only_below_its_threshold_or_after_a_refusal(lab):
    lab.write(tasks=3, bottom=CASCADE.format(0.8))
    said = {"t0": jev_says(sure=0.8), "t1": jev_says("contradicted", 0.79), "t2": answers(other=noul(1))}
    lab.jev.answer = lambda request: next(said[task] for task in said if about(request, task))
    document = lab.run()
    taken = {row["task"]: row["fallbacks"] for row in document["trials"] if row["arm"] == "cascade"}
    assert (taken, len(lab.llm.requests), lab.problems()) == ({"t0": 0, "t1": 1, "t2": 1}, 5, "")
    assert document["arms"]["cascade"]["fallback_effect"] == {"cells": 2, "succeeded": 2}


def test_with_no_fallback_taken_its_effect_is_not_measured(lab):
    lab.write(bottom=CASCADE.format(0.5))
    assert lab.run()["arms"]["cascade"]["fallback_effect"] == "not measured"


def test_a_failed_call_is_no_reason_to_fall_back(lab):
    lab.write(bottom=CASCADE.format(0.5))
    lab.jev.answer = lambda _: error(503)
    assert (lab.run()["primary"], len(lab.llm.requests)) == (None, 1)


def test_a_threshold_comes_from_a_panels_freeze_of_the_same_engines(lab):
    (lab.folder / "panel").mkdir()
    lab.write(bottom=CASCADE.format('"panel/runs/parity"'))
    with pytest.raises(UserError, match="not the run folder of a panel"):
        lab.run()
    with laboratory(lab.folder / "panel") as panel:
        panel.write(items=60, top="selection = 0.5\ncascade_tolerance = 0.15")
        edit(panel.file, "questions.parity", "questions.verdict")
        edit(
            panel.file, 'even = "", odd = ""', 'supported = "", contradicted = "", insufficient_evidence = ""'
        )
        items = panel.folder / "items.csv"
        items.write_text(items.read_text().replace("even", "supported").replace("odd", "supported"))
        panel.llm.answer, panel.jev.answer = lab.llm.answer, lab.jev.answer
        panel.run()
        with pytest.raises(UserError, match="has no freeze"):
            lab.run()
        tau = studies.freeze(panel.file)["frozen"]["taus"]["jev"]
        edit(lab.file, 'kind = "jev"', 'kind = "jev"\nmodel = "jev-2.0.0"')
        with pytest.raises(UserError, match="fitted no cascade from this engine"):
            lab.run()
        edit(lab.file, 'model = "jev-2.0.0"', "")
        assert studies.freeze(lab.file)["arms"]["cascade"]["route"]["threshold"] == tau > 0.6
        studies.run(StudyJob(panel.file, StudyProgress()))
    assert lab.run()["status"] == "complete"
    assert lab.jev.requests[0].body["questions"]["verdict"]["instructions"] == "Even or odd?"


@pytest.mark.parametrize("source", ["panel/runs/parity", "panel/runs/parity/cascade.json"])
def test_a_threshold_that_was_fitted_for_another_question_is_refused(lab, source):
    (lab.folder / "panel").mkdir()
    lab.write(bottom=CASCADE.format(f'"{source}"'))
    with laboratory(lab.folder / "panel") as panel:
        panel.write(top="thresholds = { jev = 0.9 }")
        panel.run()
    with pytest.raises(UserError, match=r"another question \(parity\)"):
        lab.run()


def test_the_helper_is_swapped_and_only_the_actor_hears_it(lab):
    lab.write(top='swap = "helper"\njudge = "llm"', bottom=HELPER)
    lab.jev.answer = lambda _: answers(size=choice(small=0.2, large=0.8))
    lab.llm.answer = lambda r: '{"size": {"choice": "small"}}' if "How big" in str(r.body) else llm_says()
    document = lab.run(jobs=1)
    told = [request.messages[0]["content"] for request in lab.actor.requests[::2]]
    assert ['"large"' in text for text in told] == [False, True]
    judged = [request.body for request in lab.llm.requests[1:]]
    assert (len(judged), judged[0], lab.problems()) == (2, judged[1], "")
    assert document["arms"]["jev"]["cost_usd"]["helper"]["total"] == 0.0001


def test_a_helper_that_is_down_invalidates_and_one_that_is_refused_is_no_strict_success(lab):
    lab.write(top='swap = "helper"\njudge = "llm"', bottom=HELPER)
    lab.jev.answer = lambda _: error(429)
    refused, down = lab.run()["trials"]
    assert (down["status"], down["tries"][0]["ending"]) == ("invalid", "rate_limit")
    assert (refused["delivered"], refused["strict_success"]) == (True, False)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"top": 'swap = "helper"'}, "needs judge"),
        ({"top": 'swap = "helper"\njudge = "llm"'}, "nothing to ask"),
        ({"top": 'judge = "llm"'}, "belong to swap"),
        ({"top": 'follows = "nothing"'}, "earlier end-to-end run"),
        ({"bottom": '[arms.a]\nengine = "jv"'}, "jv, which is no engine"),
        ({"bottom": '[arms.a]\nengine = "jev"\nfallback = "llm"'}, "both a fallback and a threshold"),
        ({"bottom": CASCADE.format(80)}, "threshold must be"),
        ({"bottom": '[engines.s]\nkind = "scripted"'}, "only the generated inboxes"),
        ({"bottom": "[limits]\ncost_usd = 1"}, "price of the actor is unknown"),
        ({"actor_keys": 'api_key_env = "NOT_SET_HERE"'}, "NOT_SET_HERE"),
        ({"dockerfile": "FROM x\nRUN true"}, "cannot run 1 of the 1 tasks"),
        ({"toml": "[agent"}, "not a valid Harbor task"),
        ({"files": {"jev-eval.json": '{"openning": []}'}}, "openning"),
    ],
)
def test_a_mistake_is_named_before_anything_is_frozen_or_spent(lab, parts, message):
    lab.write(**parts)
    with pytest.raises(UserError, match=message):
        lab.run()
    assert (lab.runs.exists(), lab.actor.requests) == (False, [])
