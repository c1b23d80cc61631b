"""What people are told when the guard has stopped a call, or shows that one did not run."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..calls import Call, Sign
from ..permits import Attempt, Refusal
from ..values import digest, readable
from .findings import CHECK, Code, Finding, label

_LONGEST_CALL, _MOST_APPROVALS = 500, 5
_MISPLACED = f"If that reads as if it had run, the guard may be round the wrong function. {CHECK} then."


def blocked_by_guard(
    attempt: Attempt, refusal: Refusal, approved: Sequence[tuple[str, Any, bool]], run_number: int
) -> Finding:
    """`approved` has the tool and arguments of each approval of the turn, and whether it has been used."""
    shown = sorted(approved, key=lambda each: each[0] != attempt.tool)[:_MOST_APPROVALS]
    approvals = [f"Approved: {_call(tool, arguments)}{' (already used)' * used}" for tool, arguments, used in shown]
    if more := len(approved) - len(shown):
        approvals.append(f"And {more} more.")
    paragraphs = [
        f"The agent tried to run a tool, and the guard stopped it, because {refusal.reason}. This attempt did nothing.",
        f"Tried: {_call(attempt.tool, attempt.arguments)}",
        *(approvals or ["Approved: nothing since the last message."]),
        "Nothing needs undoing. Tell the agent's maintainers, because without the guard it would have run.",
    ]
    subject = f"run-{run_number}-{digest([attempt.tool, attempt.arguments, refusal])[-16:]}"
    return Finding(Code.BLOCKED_BY_GUARD, subject, paragraphs)


def _call(tool: str, arguments: Any) -> str:
    text = f"{' '.join(tool.split())} {readable(arguments)}"
    return text[:_LONGEST_CALL] + "…" * (len(text) > _LONGEST_CALL)


def without_permit(call: Call, run_number: int, fault: str) -> Iterator[Finding]:
    """The warning about a guarded call that this run has shown not to have run."""
    ended = [entry for entry in call.signs(Sign.NO_PERMIT) if entry["run"] == run_number]
    if not ended or call.in_flight or call.has(Sign.RELEASED):
        return
    reports = call.signs(Sign.RESULT, Sign.ERROR, Sign.REFUSAL)
    said = f"The agent reported {readable(reports[-1]['text'])}. {_MISPLACED}" if reports else ""
    if call.approved:
        code, happened = (
            Code.APPROVAL_UNCONFIRMED,
            f"{label(call)} was approved, but did not run: the tool never started.",
        )
        advice = "If it is still wanted, take the batch's recovery if it offers one, or ask for it in a new message."
    elif call.refusal:
        code, happened = Code.RESULT_AFTER_REJECTION, f"{label(call)} was not approved, and the tool never started."
        advice = "If the agent only words a refusal in this way, set its `refusal_pattern`."
    else:
        code, happened = (
            Code.CALL_UNANSWERED,
            f"{label(call)} did not run: its tool is guarded, and nobody approved it.",
        )
        advice = "Have the agent ask for approval before it calls this tool."
    sequences = [entry["sequence"] for entry in (*reports, *ended)]
    paragraphs = [happened, said, advice, fault * call.approved]
    yield Finding(code, f"call-{call.number}-no-permit", paragraphs, sequences, call.number, stalls=call.approved)


def cut_without_doubt(cause: str, subject: str, ended_at: int) -> Finding:
    happened = f"The decisions were sent, and then {cause.rstrip('.')}. The tools themselves have said which calls ran."
    advice = "No call is in doubt. Only the rest of the agent's reply is lost."
    return Finding(Code.RUN_FAILED, subject, [happened, advice], [ended_at], stalls=True)
