"""Places where the agent's behaviour and the decisions disagree, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..calls import Call, CallStatus, Sign, sources_disagree
from ..dialects.base import Dialect
from ..runs import Stall
from ..votes import Action


class Code(StrEnum):
    APPROVAL_UNCONFIRMED = "approval_unconfirmed"
    INTERRUPT_REISSUED = "interrupt_reissued"
    TOOL_FAILED = "tool_failed"
    POSSIBLY_RAN_TWICE = "possibly_ran_twice"
    RESULT_AFTER_REJECTION = "result_after_rejection"
    RAN_BEFORE_DECISION = "ran_before_decision"
    ARGUMENTS_DIFFER = "arguments_differ"
    NOT_DELIVERABLE = "not_deliverable"
    DELIVERY_UNKNOWN = "delivery_unknown"
    RUN_FAILED = "run_failed"
    CALL_UNANSWERED = "call_unanswered"
    PAUSE_WIPED = "pause_wiped"
    OUTCOME_UNKNOWN = "outcome_unknown"
    LOOP_STOPPED = "loop_stopped"
    BLOCKED_BY_GUARD = "blocked_by_guard"
    CALL_NOT_RUN = "call_not_run"
    CONFIRMATION_CONTRADICTED = "confirmation_contradicted"
    GUARD_MISSING = "guard_missing"
    AGENT_URL_CHANGED = "agent_url_changed"
    INTERRUPT_MISSING = "interrupt_missing"
    SNAPSHOT_INCOMPLETE = "snapshot_incomplete"
    PROTOCOL_VIOLATION = "protocol_violation"


class Level(StrEnum):
    WARNING = "warning"
    NOTICE = "notice"


_NOTICES = frozenset(
    {
        Code.GUARD_MISSING,
        Code.AGENT_URL_CHANGED,
        Code.INTERRUPT_MISSING,
        Code.SNAPSHOT_INCOMPLETE,
        Code.PROTOCOL_VIOLATION,
    }
)
CHECK = "Check the system that the tool acts on"
_CHECK_AGAIN = f"{CHECK} again, to see whether the call ran once, twice or not at all."


@dataclass(frozen=True)
class Finding:
    code: Code
    subject: str  # with the code, it tells one finding from another, so that none is raised twice
    paragraphs: Sequence[str]  # what happened and what it means, then what to do
    sequences: Sequence[int] = ()
    call_number: int | None = None
    stalls: bool = False  # whether a recovery of the batch resolves it

    @property
    def key(self) -> str:
        return f"{self.code}:{self.subject}"

    @property
    def level(self) -> Level:
        return Level.NOTICE if self.code in _NOTICES else Level.WARNING

    @property
    def message(self) -> str:
        return "\n\n".join(filter(None, self.paragraphs))


def label(call: Call) -> str:
    return f"{call.name[:100] or 'an unnamed tool'} (call {call.number})"


def unconfirmed_keys(call_number: int) -> list[str]:
    """The keys of the findings about a call that later evidence resolves."""
    return [
        f"{code}:call-{call_number}" for code in (Code.APPROVAL_UNCONFIRMED, Code.CALL_UNANSWERED, Code.CALL_NOT_RUN)
    ]


def about_call(call: Call, dialect: Dialect, ended_at: int, fault: str = "") -> Iterator[Finding]:
    """Every warning that a call's evidence supports now."""

    def finding(code: Code, signs: Sequence[Sign], happened: str, advice: str, suffix: str = "") -> Finding:
        sequences = [entry["sequence"] for entry in call.signs(*signs) if entry["sequence"]] or [ended_at]
        known = (code == Code.APPROVAL_UNCONFIRMED and fault) or dialect.known_faults.get(code, "")
        return Finding(code, f"call-{call.number}{suffix}", [happened, advice, known], sequences, call.number)

    # `guard_findings` speaks of a call that took no permit, and one that a reviewer has checked needs no word.
    name, is_settled = label(call), call.has(Sign.NO_PERMIT) or bool(call.confirmation)
    if call.ran and any(entry.get("ran") is False for entry in call.signs(Sign.CONFIRMED, Sign.SENT_AGAIN)[-1:]):
        happened = f"A reviewer recorded that {name} did not run, but it has since been reported as having run."
        yield finding(Code.CONFIRMATION_CONTRADICTED, [Sign.RESULT], happened, _CHECK_AGAIN)
    elif call.has(Sign.PERMIT_VOIDED) and (call.receipt or call.status == CallStatus.EXECUTED):
        happened = f"The guard said that it never started {name}, but the call is recorded as having run."
        yield finding(Code.CONFIRMATION_CONTRADICTED, [Sign.RESULT], happened, _CHECK_AGAIN)
    if call.has(Sign.PERMIT) and call.status == CallStatus.UNCONFIRMED:
        happened = f"{name} was approved and the guard let it start, but the tool has not said how it ended."
        advice = f"Its word may still come, which settles this. If it does not, {CHECK.lower()} before you ask again."
        yield finding(Code.APPROVAL_UNCONFIRMED, [], happened, advice)
    elif call.approved and call.status == CallStatus.UNCONFIRMED:
        happened = f"{name} was approved, but the run ended with no word on it. It may or may not have run."
        advice = f"Take the batch's recovery if it offers one. Otherwise, {CHECK.lower()} before you ask again."
        yield finding(Code.APPROVAL_UNCONFIRMED, [], happened, advice)
    if (
        call.decision == Action.RESPOND
        and call.status in (CallStatus.UNCONFIRMED, CallStatus.NOT_RUN)
        and not is_settled
    ):
        happened = f"The question about {name} was answered, but the agent reported no result. It may not have run."
        yield finding(Code.APPROVAL_UNCONFIRMED, [Sign.REFUSAL], happened, f"{CHECK} before you ask again.")
    if call.has(Sign.UNANSWERED) and call.status == CallStatus.UNCONFIRMED and not call.has(Sign.RESULT):
        happened = (
            f"The run ended with no result for {name}. It may or may not have run, and the agent may be waiting for "
            "approval in a way that the console does not know."
        )
        advice = f"{CHECK}. If the tool needs approval, have the agent ask for it with an AG-UI interrupt."
        yield finding(Code.CALL_UNANSWERED, [Sign.ANNOUNCED, Sign.REFUSAL], happened, advice)
    if (
        call.approved
        and call.status == CallStatus.NOT_RUN
        and call.has(Sign.REFUSAL)
        and not (call.has(Sign.RELEASED) or is_settled)
    ):
        happened = f"{name} was approved, but the agent reports it as rejected. It did not run."
        advice = "Check the agent's dialect and answer templates, then ask for the call again."
        yield finding(Code.APPROVAL_UNCONFIRMED, [Sign.REFUSAL], happened, advice, "-refused")
    if call.approved and call.status == CallStatus.FAILED:
        happened = f"{name} was approved, and ended with an error. It may have had effects before it failed."
        yield finding(Code.TOOL_FAILED, [Sign.ERROR], happened, f"{CHECK} before you try again.")
    for entry in call.signs(Sign.RESULT_AGAIN):
        happened = f"The agent reported another result for {name}, which had finished. It may have run twice."
        signs = [Sign.RESULT, Sign.RESULT_AGAIN]
        yield finding(Code.POSSIBLY_RAN_TWICE, signs, happened, f"{CHECK} for a duplicate.", f"-{entry['run']}")
    if call.refusal and call.status == CallStatus.UNCONFIRMED and call.has(Sign.RESULT, Sign.RESULT_UNDER_NEW_ID):
        happened = f"{name} was not approved, yet the agent reported output that is no refusal. It may have run."
        advice = f"{CHECK}. If this is only how the agent words a refusal, set its `refusal_pattern`."
        yield finding(Code.RESULT_AFTER_REJECTION, [Sign.RESULT, Sign.RESULT_UNDER_NEW_ID], happened, advice)
    if call.has(Sign.ASKED_TOO_LATE):
        happened = f"The agent asked for approval of {name} after reporting its result. A rejection cannot undo it."
        advice = "Approving may run it again. Fix the agent so that it pauses before the tool runs."
        yield finding(Code.RAN_BEFORE_DECISION, [Sign.RESULT, Sign.ERROR, Sign.ASKED], happened, advice)
    if call.has(Sign.ASKED) and sources_disagree(call.argument_sources):
        happened = (
            f"The agent described {name} with different arguments in different places, so what it will run is unsure."
        )
        advice = "Compare the sources on the item, and reject it unless each of them is acceptable."
        yield finding(Code.ARGUMENTS_DIFFER, [Sign.ANNOUNCED, Sign.ASKED], happened, advice)
    if call.has(Sign.ASKED) and call.has(Sign.GARBLED) and not call.argument_sources.keys() & {"interrupt", "snapshot"}:
        happened = f"A piece of the arguments of {name} could not be read, or may belong to another call."
        advice = "What is shown may not be what will run. Reject it, and have the agent propose it again."
        yield finding(Code.ARGUMENTS_DIFFER, [Sign.GARBLED], happened, advice, "-garbled")
    if call.has(Sign.ASKED) and call.has(Sign.CHANGED):
        happened = f"The agent's account of {name} is not the one it asked about. Something unapproved may have run."
        yield finding(Code.ARGUMENTS_DIFFER, [Sign.CHANGED], happened, f"{CHECK}.", "-changed")
    if call.has(Sign.ASKED_AGAIN):
        happened = f"The agent asked again about call {call.earlier}, which was already decided. It is now {name}."
        advice = "The earlier decision does not carry over. See how that call ended before you approve this one."
        yield finding(Code.INTERRUPT_REISSUED, [Sign.ASKED_AGAIN], happened, advice)


def not_repeated(call: Call, ended_at: int) -> Finding:
    happened = f"{label(call)} was approved and did not run, and the agent has not made the same call again."
    advice = "The approval is spent. If the call is still wanted, ask for it in a new message."
    return Finding(Code.APPROVAL_UNCONFIRMED, f"call-{call.number}-spent", [happened, advice], [ended_at], call.number)


_STALLS: dict[str, tuple[Code, str, str]] = {
    Stall.UNDELIVERED: (
        Code.NOT_DELIVERABLE,
        "The decisions did not reach the agent: {cause}. Nothing in this attempt ran.",
        "Fix the cause, then take the recovery to send them again.",
    ),
    Stall.INVALID: (
        Code.NOT_DELIVERABLE,
        "The agent refused the answers: {cause}. Nothing ran, and it is still waiting.",
        "Reopen the batch and correct the answer.",
    ),
    Stall.FORGOTTEN: (
        Code.NOT_DELIVERABLE,
        "The agent has forgotten this pause, after a restart or an expiry: {cause}. The calls did not run.",
        "The conversation and the decisions are kept here. Ask the agent again, and decide afresh.",
    ),
    Stall.SPENT: (
        Code.NOT_DELIVERABLE,
        "The agent no longer knows these answers: {cause}. An earlier attempt may or may not have run the calls.",
        f"{CHECK}, then close the batch.",
    ),
    Stall.HELD: (
        Code.NOT_DELIVERABLE,
        "The agent is still waiting for answers and will not go on: {cause}.",
        "Close the batch, which approves nothing. If the agent still holds the thread after that, start a new one.",
    ),
    Stall.UNKNOWN: (
        Code.DELIVERY_UNKNOWN,
        "The decisions were sent, and then {cause}. Approved calls with no result may or may not have run.",
        f"They will not be sent again, because that could run a call twice. {CHECK}, then close the batch.",
    ),
    Stall.REISSUED: (
        Code.INTERRUPT_REISSUED,
        "The agent asked again for a call that was refused, instead of running the approved ones. The thread is stuck.",
        "Take the reask recovery to get the approved calls executed, or close the batch.",
    ),
    Stall.WOULD_RERUN: (
        Code.INTERRUPT_REISSUED,
        "The agent asked again for a call that may have run. Any answer, even a rejection, would run it again.",
        f"Nothing will be sent. {CHECK}, close the batch, and start a new thread.",
    ),
}


def about_stall(stall: Stall, cause: str, dialect: Dialect, subject: str, ended_at: int) -> Iterator[Finding]:
    if stall in _STALLS:
        code, happened, advice = _STALLS[stall]
        paragraphs = [happened.format(cause=cause.rstrip(".")), advice, dialect.known_faults.get(stall, "")]
        yield Finding(code, subject, paragraphs, [ended_at], stalls=True)


def run_failed(cause: str, subject: str, ended_at: int) -> Finding:
    happened = f"The run failed: {cause.rstrip('.')}. Results that were reported before that still stand."
    advice = "Send a message to continue the conversation. Decisions that were delivered are not sent again."
    return Finding(Code.RUN_FAILED, subject, [happened, advice], [ended_at])


def outcome_unknown(subject: str, ended_at: int) -> Finding:
    happened = "The agent ended the run in a way that the console does not know. It may not be done, or may be waiting."
    return Finding(
        Code.OUTCOME_UNKNOWN, subject, [happened, "Check the agent before you rely on this run."], [ended_at]
    )


def pause_wiped(subject: str, ended_at: int) -> Finding:
    happened = (
        "The agent asked for a decision, and then went on without waiting for one. Nobody was asked, and nothing was "
        "approved. What it asked about may or may not have run."
    )
    advice = f"{CHECK}. The agent must not start another run in a stream after it has paused."
    return Finding(Code.PAUSE_WIPED, subject, [happened, advice], [ended_at])


def loop_stopped(cancels: int, subject: str) -> Finding:
    happened = (
        f"Nobody decided in time. The console has cancelled {cancels} batches since the last message, and the agent "
        "asked again each time, so this one was not cancelled."
    )
    advice = "Nothing is sent until someone submits it. That cancels its items, and the agent may then ask again."
    return Finding(Code.LOOP_STOPPED, subject, [happened, advice], stalls=True)


def rules_stopped(submits: int, subject: str, *, repeats: bool) -> Finding:
    again = "The agent now proposes a call that has already run." if repeats else "The agent is still asking."
    happened = f"Since the last message, rules have decided {submits} of this agent's batches with no person. {again}"
    advice = "It may be going round in circles. Nothing more is sent until someone has looked, and submits this batch."
    return Finding(Code.LOOP_STOPPED, subject, [happened, advice], stalls=True)


def agent_url_changed(subject: str) -> Finding:
    happened = "The agent's URL was changed after it asked, so the decisions went to another address."
    advice = "If that is another agent, it may not know these calls. The audit trail says who changed the URL."
    return Finding(Code.AGENT_URL_CHANGED, subject, [happened, advice])


def message_undelivered(cause: str, subject: str) -> Finding:
    happened = f"The request did not reach the agent: {cause.rstrip('.')}."
    advice = "Check the agent's URL and headers. The conversation is kept, and goes out with the next message."
    return Finding(Code.NOT_DELIVERABLE, subject, [happened, advice])


def question_reissued(subject: str, ended_at: int) -> Finding:
    happened = "The agent asked again for something that was already answered."
    return Finding(Code.INTERRUPT_REISSUED, subject, [happened, "The earlier answer does not carry over."], [ended_at])


def interrupts_missing(count: int, dialect: Dialect, subject: str, ended_at: int) -> Finding:
    happened = f"The run's final event left out {count} of the calls that asked for approval."
    paragraphs = [happened, "They are in the batch all the same.", dialect.known_faults.get(Code.INTERRUPT_MISSING, "")]
    return Finding(Code.INTERRUPT_MISSING, subject, paragraphs, [ended_at])


def snapshot_incomplete(calls: Sequence[Call], subject: str) -> Finding:
    happened = f"A snapshot left out the result of {', '.join(map(label, calls[:5]))}{' and more' * (len(calls) > 5)}."
    advice = "Nothing needs doing. The console keeps each result, and puts it back in the history that it sends."
    sequences = sorted({entry["sequence"] for call in calls for entry in call.signs(Sign.OMITTED)})
    return Finding(Code.SNAPSHOT_INCOMPLETE, subject, [happened, advice], sequences)


def protocol_violations(violations: dict[str, list[int]], subject: str) -> Finding:
    happened = f"The stream departed from AG-UI 1.0 with {'; '.join(violations)}."
    advice = "Nothing needs doing: the console read past it. The agent's maintainers may want to know."
    sequences = sorted({sequence for each in violations.values() for sequence in each})
    return Finding(Code.PROTOCOL_VIOLATION, subject, [happened, advice], sequences)
