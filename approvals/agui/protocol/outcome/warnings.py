"""Places where the agent's behaviour and the decisions disagree, in plain words."""

from collections.abc import Iterable, Iterator, Sequence

from approvals.calls.call_warnings import label
from approvals.core.calls import Call, Sign
from approvals.core.findings import CHECK, Code, Finding
from approvals.core.runs import Stall
from approvals.core.values import readable

from ..dialects.base import Dialect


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


def run_failed(cause: str, subject: str, ended_at: int, known_error: str = "") -> Finding:
    happened = f"The run failed: {cause.rstrip('.')}. Results that were reported before that still stand."
    advice = "Send a message to continue the conversation. Decisions that were delivered are not sent again."
    return Finding(Code.RUN_FAILED, subject, [happened, advice, known_error], [ended_at])


def outcome_unknown(subject: str, ended_at: int) -> Finding:
    happened = "The agent ended the run in a way that the console does not know. It may not be done, or may be waiting."
    return Finding(
        Code.OUTCOME_UNKNOWN, subject, [happened, "Check the agent before you rely on this run."], [ended_at]
    )


def items_unknown(kinds: Iterable[str], subject: str, ended_at: int) -> Finding:
    happened = (
        f"The agent's reply has a part that the console cannot read ({', '.join(map(readable, kinds))}). "
        "The agent may have done something there, or may be waiting for something."
    )
    advice = "Check the agent before you rely on this run."
    return Finding(Code.OUTCOME_UNKNOWN, subject, [happened, advice], [ended_at])


def consent_needed(request: str, subject: str, ended_at: int) -> Finding:
    advice = "If you trust the link, sign in there, and then continue the conversation."
    return Finding(Code.CONSENT_NEEDED, subject, [" ".join(request.split()), advice], [ended_at])


def pause_wiped(subject: str, ended_at: int) -> Finding:
    happened = (
        "The agent asked for a decision, and then went on without waiting for one. Nobody was asked, and nothing was "
        "approved. What it asked about may or may not have run."
    )
    advice = f"{CHECK}. The agent must not start another run in a stream after it has paused."
    return Finding(Code.PAUSE_WIPED, subject, [happened, advice], [ended_at])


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
    named = ", ".join(map(label, calls[:5]))
    if len(calls) > 5:
        named += " and more"
    happened = f"A snapshot left out the result of {named}."
    advice = "Nothing needs doing. The console keeps each result, and puts it back in the history that it sends."
    sequences = sorted({entry["sequence"] for call in calls for entry in call.signs(Sign.OMITTED)})
    return Finding(Code.SNAPSHOT_INCOMPLETE, subject, [happened, advice], sequences)


def protocol_violations(violations: dict[str, list[int]], subject: str) -> Finding:
    happened = f"The stream departed from its protocol with {'; '.join(violations)}."
    advice = "Nothing needs doing: the console read past it. The agent's maintainers may want to know."
    sequences = sorted({sequence for each in violations.values() for sequence in each})
    return Finding(Code.PROTOCOL_VIOLATION, subject, [happened, advice], sequences)
