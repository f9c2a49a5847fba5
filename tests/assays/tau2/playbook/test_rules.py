import pytest
from hypothesis import given
from hypothesis import strategies as st

from assays.tau2.playbook.rules import (
    MAX_RULE_LENGTH,
    MAX_RULES,
    PlaybookRule,
    ScriptedCall,
    Symptom,
    calls,
    parse,
)
from assays.tau2.playbook.telecom import HEADER, RULES, items, playbook

RULE = '- If `check(app="sms")` lacks "fine" -> `fix(level=2.5)`, then `reboot`'


def test_a_rule_is_symptoms_and_actions():
    symptom = Symptom(ScriptedCall("check", {"app": "sms"}), False, "fine")
    assert parse(RULE) == [
        PlaybookRule([symptom], [ScriptedCall("fix", {"level": 2.5}), ScriptedCall("reboot", {})])
    ]


def test_prose_is_no_rule():
    assert parse(HEADER + "- If in doubt, be kind.\nsymptom -> action\n") == []


def test_every_named_rule_is_one_rule():
    assert [len(parse(items([name]))) for name in RULES] == [1] * len(RULES)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + RULE,
        RULE + "\r\n\r\n",
        "  1. " + RULE[2:],
        RULE.replace("->", "→").replace('"fine"', "“fine”").replace("lacks", "LACKS"),
    ],
)
def test_a_rule_reads_the_same_however_it_is_typed(saved):
    assert parse(saved) == parse(RULE)


@pytest.mark.parametrize(
    "line",
    [
        "- If it is broken -> `fix`",
        '- If `check` shows "x" -> fix it',
        '- If `check` shows "x" and `other` says "y" -> `fix`',
        '- If `check` shows "x" -> `fix(2)`',
        '- If `check` shows "x" -> `fix(level=open("file"))`',
        '- If `check` shows "x" -> `fix(`',
        RULE + " " * MAX_RULE_LENGTH,
    ],
)
def test_a_rule_that_cannot_be_read_is_refused_by_line(line):
    with pytest.raises(ValueError, match="Line 2 of the playbook"):
        parse(f"# Rules\n{line}")


def test_too_many_rules_are_refused():
    with pytest.raises(ValueError, match=f"{MAX_RULES} rules"):
        parse(f"{RULE}\n" * (MAX_RULES + 1))


@given(st.text(st.characters(exclude_characters="`")) | st.integers(min_value=0) | st.booleans())
def test_the_customer_hears_the_call_that_the_agent_meant(value):
    call = ScriptedCall("tool", {"value": value})
    assert calls(f"Please run {call}.") == [call]


def test_slips_come_at_the_stated_rate():
    draws = [rule.overlooked(seed, 0.1) for rule in parse(playbook()) for seed in range(200)]
    assert sum(draws) / len(draws) == pytest.approx(0.1, abs=0.02)


def test_rewording_a_rule_buys_no_new_draw():
    first, second = parse(f"{RULE}\n{RULE.replace('fine', 'good')}")
    assert all(first.overlooked(seed, 0.5) == second.overlooked(seed, 0.5) for seed in range(50))
