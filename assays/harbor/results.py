"""A trial's own `result.json` as an `Outcome`. Harbor's means, and what it calls valid, are not trusted."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from actor.chat.faults import classify, recognise
from actor.redaction import redact
from artifacts.inputs import MIB, read_json, validate
from assays.harbor.transcript import read_transcript
from contracts.endings import Blame, Ending
from contracts.errors import UserError
from contracts.evidence import Outcome
from contracts.usage import Usage

MAX_RESULT = 256 * MIB
REPORT = "crucible"
"""The key of an agent's metadata under which ours report `usage`, `retried_calls` and `replied`."""

_EXCEPTIONS = {
    Ending.AGENT_TIMEOUT: "AgentTimeoutError",
    Ending.CONTEXT_OVERFLOW: "ContextWindowExceededError ContextLengthExceededError "
    "OutputTokenExceededError OutputLengthExceededError",
    Ending.AGENT_CRASH: "AgentSafetyRefusalError",
    Ending.RATE_LIMIT: "ApiRateLimitError RateLimitError",
    Ending.SERVER_ERROR: "ApiInternalServerError ApiOverloadedError InternalServerError OverloadedError "
    "ServiceUnavailableError BadGatewayError",
    Ending.TRANSPORT: "ApiConnectionClosedError ApiConnectionError APIConnectionError NetworkConnectionError "
    "ConnectError",
    Ending.SANDBOX: "EnvironmentStartTimeoutError SandboxBuildFailedError HealthcheckError SSHAccessError "
    "GKEExecStreamClosedError GKEPodNotFoundError RuntimeRequestError",
    Ending.WORKER_LOST: "CancelledError",
    Ending.TIMEOUT: "ApiResponseStalledError Timeout APITimeoutError AgentSetupTimeoutError "
    "VerifierTimeoutError",
    Ending.EMPTY_REPLY: "ContentPolicyViolationError APIResponseValidationError",
    Ending.ASSAY_ERROR: "ApiError APIError UnknownApiError BadRequestError UnprocessableEntityError "
    "AddTestsDirError DownloadVerifierDirError SandboxLikelyOutOfMemoryError MemoryLimitExceededError "
    "LocalSandboxError",
    Ending.BAD_ANSWER: "RewardFileNotFoundError RewardFileEmptyError VerifierOutputParseError",
    Ending.AUTHENTICATION: "AgentAuthenticationError AuthenticationError PermissionDeniedError",
    Ending.QUOTA: "ApiUsageLimitError BudgetExceededError",
    Ending.CONFIGURATION: "ModelNotFoundError ApiProviderResourceNotFoundError NotFoundError "
    "UnsupportedModelParametersError UnsupportedParamsError MissingExtraError DspyImportError "
    "ServiceOperationsUnsupportedError VercelScopeError RegradeError",
}
ENDINGS = {name: ending for ending, names in _EXCEPTIONS.items() for name in names.split()}
"""By the name of the exception, which is all that a result keeps of its class."""

Transcript = Callable[[], list[dict[str, Any]] | None]
_NO_MODEL = ("oracle", "nop")
_NO_REPLY = "Nothing shows that the agent got a reply from its model. Check the key, credit and model's name."


class AgentEnded(Exception):
    """Raised by an agent that knows its own ending."""

    def __init__(self, ending: Ending, detail: str = "") -> None:
        super().__init__(f"{ending}: {detail}")


class Stored(BaseModel):
    """What we read of a document of Harbor's, in any of its versions."""

    model_config = ConfigDict(defer_build=True)


class _Span(Stored):
    started_at: datetime | None = None


class _Raised(Stored):
    exception_type: str
    exception_message: str = ""
    occurred_at: datetime | None = None


class _Context(Stored):
    n_input_tokens: int | None = Field(default=None, ge=0)
    n_output_tokens: int | None = Field(default=None, ge=0)
    cost_usd: float | None = Field(default=None, ge=0, le=1e9)
    metadata: dict[str, Any] | None = None


class _Rewards(Stored):
    rewards: dict[str, float] | None = None


class _Phases(Stored):
    agent_result: _Context | None = None
    verifier_result: _Rewards | None = None
    exception_info: _Raised | None = None
    agent_execution: _Span | None = None
    verifier: _Span | None = None


class TrialRecord(_Phases):
    task_name: str
    task_checksum: str | None = None
    agent_setup: _Span | None = None
    step_results: list[_Phases] | None = None
    config: dict[str, Any] = Field(default_factory=dict)


class FinishedTrial(NamedTuple):
    folder: Path
    outcome: Outcome
    rewards: dict[str, float] | None = None
    """All that the verifier wrote, even where the ending means that it does not count."""
    metadata: dict[str, JsonValue] | None = None
    """What the agent put in its context."""


def read_record(folder: Path) -> TrialRecord:
    return validate(read_json(folder / "result.json", MAX_RESULT), TrialRecord, folder / "result.json")


def read_trial(folder: Path, reward: str = "reward", traced: bool = False) -> FinishedTrial:
    """Classify a trial folder. `reward` picks among several. An unreadable result is a fault.

    `traced` says that this agent writes a trajectory, so that an empty one means something.
    """
    try:
        record = read_record(folder)
    except UserError as error:
        return FinishedTrial(folder, Outcome(ending=Ending.WORKER_LOST, detail=str(error)))
    rewards = record.verifier_result and record.verifier_result.rewards
    metadata = record.agent_result and record.agent_result.metadata
    outcome = outcome_of(record, reward, lambda: read_transcript(folder) or ([] if traced else None))
    return FinishedTrial(folder, outcome, rewards or None, metadata or None)


def outcome_of(record: TrialRecord, key: str = "reward", transcript: Transcript = lambda: None) -> Outcome:
    """An agent that never got a reply from its model has not been measured, whatever it printed."""
    phases = [record, *(record.step_results or ())]
    outcome = _as_recorded(record, phases, key)
    if not outcome.ending.scored:
        return outcome
    crashed = outcome.ending is Ending.AGENT_CRASH
    said = " ".join(
        phase.exception_info.exception_message[-4000:] for phase in phases if phase.exception_info
    )
    refusal = recognise(said)
    contexts = [phase.agent_result for phase in phases if phase.agent_result]
    replied = _replied(contexts, transcript) if _calls_a_model(record) else True
    if replied is False or (replied is None and crashed):
        late = outcome.ending is Ending.AGENT_TIMEOUT
        ending = refusal or (Ending.TIMEOUT if late else Ending.ASSAY_ERROR)
        return _unscored(outcome, ending, f"{_NO_REPLY} {outcome.detail}".strip())
    # Those words may be the agent's own, so they earn a retry that no KEEP may rest on.
    return _unscored(outcome, Ending.ASSAY_ERROR, outcome.detail) if crashed and refusal else outcome


def _unscored(outcome: Outcome, ending: Ending, detail: str) -> Outcome:
    return Outcome(ending=ending, detail=detail, usage=outcome.usage, retried_calls=outcome.retried_calls)


def _calls_a_model(record: TrialRecord) -> bool:
    agent = record.config.get("agent") or {}
    name, ours = agent.get("name"), record.agent_result and REPORT in (record.agent_result.metadata or {})
    if name in _NO_MODEL:
        return False
    program = record.exception_info and record.exception_info.exception_type == "NonZeroAgentExitCodeError"
    return bool(ours or program or agent.get("model_name") or (name and ":" not in name))


def _replied(contexts: list[_Context], transcript: Transcript) -> bool | None:
    """None for an agent that reports neither tokens nor turns."""
    own = [(context.metadata or {}).get(REPORT, {}).get("replied") for context in contexts]
    if any(said is not None for said in own):
        return any(own)
    if any(context.n_output_tokens or context.cost_usd for context in contexts):
        return True
    messages = transcript()
    turns = [message for message in messages or () if message["role"] == "assistant"]
    if any(context.n_output_tokens == 0 for context in contexts):
        # Claude Code writes its provider's error as a turn of the model's. A local server may count nothing.
        return any("tool_calls" in turn for turn in turns)
    return None if messages is None else bool(turns)


def _as_recorded(record: TrialRecord, phases: list[_Phases], key: str) -> Outcome:
    """The agent's own fault scores 0 whatever the tests said: versions differ in whether they run then."""
    spent = _spent([phase.agent_result for phase in phases if phase.agent_result])
    rewards = (record.verifier_result and record.verifier_result.rewards) or {}
    value = next(iter(rewards.values())) if len(rewards) == 1 and key == "reward" else rewards.get(key)
    faults = [_fault(phase, phase.exception_info, record) for phase in phases if phase.exception_info]
    if faults:
        ending, detail = min(faults, key=lambda fault: fault[0].scored)
        if ending is Ending.AGENT_TIMEOUT and spent["retried_calls"]:  # The provider took some of its time.
            ending = Ending.TIMEOUT
        passed = ending is Ending.AGENT_TIMEOUT and bool(value)
        failed: dict[str, Any] = {
            "reward": 0.0,
            "failure_code": "passed_after_timeout" if passed else ending.value,
        }
        return Outcome(
            ending=ending, detail=detail, **(failed if ending.blame is Blame.AGENT else {}), **spent
        )
    if value is None or not 0 <= value <= 1:
        detail = f"The verifier wrote no reward from 0 to 1 under the name {key!r}."
        return Outcome(ending=Ending.BAD_ANSWER, detail=detail, **spent)
    return Outcome(reward=value, **spent)


def _fault(phase: _Phases, raised: _Raised, record: TrialRecord) -> tuple[Ending, str]:
    name, message = raised.exception_type, raised.exception_message
    detail = f"{name}: {redact(message)[-1000:]}"
    if name == AgentEnded.__name__ and (own := message.partition(":")[0]) in Ending:
        return Ending(own), detail
    if name == "RetryError":  # Tenacity's wrapper names what it gave up on.
        name = message.rpartition(" ")[2].rstrip(">]")
    if ENDINGS.get(name) is Ending.RATE_LIMIT:
        return classify(429, message[-2000:]), detail
    if phase is record and not (record.agent_setup or record.agent_execution or name in ENDINGS):
        return Ending.SANDBOX, detail
    if name in ENDINGS:
        return ENDINGS[name], detail
    if not _while_acting(phase, raised):
        return Ending.ASSAY_ERROR, detail
    return Ending.AGENT_CRASH, detail


def _while_acting(phase: _Phases, raised: _Raised) -> bool:
    if not (phase.agent_execution and phase.verifier):
        return bool(phase.agent_execution)
    graded, at = phase.verifier.started_at, raised.occurred_at
    return bool(graded and at and at.timestamp() <= graded.timestamp())


def _spent(contexts: list[_Context]) -> dict[str, Any]:
    """Harbor does not count calls, so only our own agents report them."""
    total, retried = None, []
    for context in contexts:
        counts = context.n_input_tokens, context.n_output_tokens
        tokens = None if None in counts else sum(count or 0 for count in counts)
        report = (context.metadata or {}).get(REPORT, {})
        usage = Usage.model_validate(report.get("usage") or {"tokens": tokens, "cost_usd": context.cost_usd})
        total = total + usage if total else usage
        retried += report.get("retried_calls", [])
    return {"usage": {"agent": total} if total else {}, "retried_calls": retried}
