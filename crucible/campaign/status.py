"""The document that `search`, `status`, `seal` and `demo` print. It reads no episode."""

from typing import Any

from artifacts.lock import is_held
from artifacts.records import STAGES, Records
from attestation.ledger import EditSettled, EditsMade, Entry
from attestation.state import Attempt, Seal, State
from attestation.statement import statement
from contracts.spend import Spend
from crucible.campaign.advice import MENDABLE, advice
from crucible.campaign.home import Home

Document = dict[str, Any]

_NUMBERS = ("baseline_mean", "candidate_mean", "improvement", "lower", "upper", "p_value")
_UNDECIDED: Document = {
    "verdict": None,
    "reasons": [],
    **dict.fromkeys(_NUMBERS),
    "pairs": 0,
    "planned_pairs": None,
}


def status(home: Home) -> Document:
    running = is_held(home.lock)
    if not home.started:
        return document(home, None, State(), dict.fromkeys(STAGES, Spend()), running)
    with home.reading() as records:
        return of_records(home, records, running)


def of_records(home: Home, records: Records, running: bool = False) -> Document:
    spends = {stage: records.spend(stage) for stage in STAGES}
    return document(home, records, State.of(records.ledger()), spends, running)


def document(
    home: Home, records: Records | None, state: State, spends: dict[str, Spend], running: bool = False
) -> Document:
    stopped, frozen, seal = state.stopped, state.frozen, state.seal
    alpha = records.alpha(frozen.contract_sha256) if records and frozen else None
    advised = advice(home, state, running)
    return {
        "campaign": home.campaign,
        "contract": frozen and frozen.contract,
        "start": frozen and frozen.start,
        "previous": state.continued and state.continued.earlier,
        "head": state.head or None,
        "running": running,
        "stop_reason": stopped and stopped.reason,
        "stop_detail": (stopped and stopped.detail) or None,
        "episodes": spends["train"].episodes,
        "spend": spends["train"].summary(),
        "budget": state.budget or None,
        "sandbox": frozen and frozen.sandbox,
        "idle": frozen and frozen.idle,
        "attempts": [attempt_document(state, attempt, alpha) for attempt in state.attempts],
        "draft": state.screening.draft or (state.head if state.screening.edits else None),
        "edits": [edit_document(state, number) for number in state.screening.edits],
        "seal": seal_document(records, state, seal, spends) if seal and records else None,
        "promotion_authority": "none",
        "file": home.described_in,
        "date": state.last and state.last.at[:10],
        "next": advised.command,
        "next_reason": advised.reason,
    }


def attempt_document(state: State, attempt: Attempt, alpha: float | None) -> Document:
    proposed, decided = attempt.proposed, attempt.decided
    before = state.attempts[attempt.number - 2].decided if attempt.number > 1 else None
    return {
        "number": attempt.number,
        "commit": proposed.commit,
        **(decided.verdict if decided else _UNDECIDED),
        **_level(alpha),
        "baseline": proposed.baseline,
        "summary": proposed.summary,
        "detail": (decided and decided.detail) or proposed.detail or None,
        "episodes": decided.spent - (before.spent if before else 0) if decided else None,
        "open": attempt.open,
        "finishes": proposed.finishes,
    }


def edit_document(state: State, number: int) -> Document:
    edit = state.screening.edits[number]
    refused = edit.state == "invalid" and 0 < edit.proposal <= len(state.proposals)
    return {
        **vars(edit),
        **dict(zip(("effect", "lower", "upper"), edit.effect or (None, None, None), strict=True)),
        "level": 0.9,
        "detail": (refused and state.proposals[edit.proposal - 1].detail) or None,
    }


def edits_settled_by(state: State, entry: Entry) -> list[Document]:
    if isinstance(entry, EditsMade):
        return [edit_document(state, edit["number"]) for edit in entry.edits if edit.get("reasons")]
    return [edit_document(state, entry.number)] if isinstance(entry, EditSettled) else []


def _level(alpha: float | None) -> Document:
    """Each end of an interval is one-sided at alpha."""
    return {"level": alpha and round(1 - 2 * alpha, 12)}


def exit_code(status: Document) -> int:
    """Of a search: 3 if it stopped on INVALIDs or reached no valid verdict."""
    valid = any(attempt["verdict"] in ("KEEP", "REJECT") for attempt in status["attempts"])
    valid |= not status["attempts"] and any(edit["effect"] is not None for edit in status["edits"])
    return 0 if valid and status["stop_reason"] not in MENDABLE else 3


def seal_document(records: Records, state: State, seal: Seal, spends: dict[str, Spend]) -> Document:
    """Totals only. The spend is that of all the campaign's seals."""
    claim, place = seal.proposed, state.seals.index(seal)
    unsettled = _UNDECIDED | ({} if claim.note else {"verdict": "INVALID", "reasons": ["seal_interrupted"]})
    verdict: Document = dict(seal.decided.verdict if seal.decided else unsettled)
    earlier, later = state.seals[:place], state.seals[place + 1 :]
    played = later[0].proposed.played_before if later else spends["sealed"].episodes
    return {
        "decision": _decision(verdict.pop("verdict")),
        **verdict,
        **{key: getattr(claim, key) for key in ("commit", "baseline", "bundle", "contract")},
        "detail": (seal.decided and seal.decided.detail) or None,
        "open": bool(claim.note) and not seal.decided,
        "seals": 1 + sum(each.proposed.commit == claim.commit for each in earlier),
        "replaced": bool(earlier) or state.sealed_seen,
        "earlier": [
            {"commit": each.proposed.commit, "decision": _decision(each.verdict), "at": each.proposed.at}
            for each in earlier
        ],
        "episodes": played - claim.played_before,
        "spend": spends["sealed"].summary(),
        "canary": spends["canary"].summary(),
        "release_authority": "none",
        **_level(records.alpha(claim.contract_sha256)),
    }


def _decision(verdict: str | None) -> str | None:
    return "ELIGIBLE" if verdict == "KEEP" else verdict


def seal_statement(status: Document) -> Document:
    return statement("seal", status["campaign"], status["seal"]["commit"], status["seal"])
