"""What people are told when the guard has stopped a call, or shows that one did not run."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ..calls import Call, Sign
from ..permits import GUARD_PREFIX, Attempt, Refusal
from ..values import Json, canonical, digest, parsed, readable
from .findings import CHECK, Code, Finding, label

_LONGEST_CALL, _MOST_APPROVALS = 500, 5
# This begins the paragraph about a result that the guard contradicts.
DISPUTED = "Yet the agent reported"


def blocked_by_guard(
    attempt: Attempt, refusal: Refusal, approved: Sequence[tuple[str, Any, bool]], run_number: int
) -> Finding:
    """`approved` has the tool and arguments of each approval of the turn, and whether it has been used."""
    is_a_repeat = refusal == Refusal.ALREADY_USED
    shown = sorted(approved, key=lambda each: (each[0] != attempt.tool, each[2] != is_a_repeat))[:_MOST_APPROVALS]
    approvals = [f"Approved: {_call(tool, arguments)}{' (already used)' * used}" for tool, arguments, used in shown]
    if more := len(approved) - len(shown):
        approvals.append(f"And {more} more.")
    paragraphs = [
        f"The agent tried to run a tool{' a second time' * is_a_repeat}. "
        f"The guard stopped it, because {refusal.reason}.",
        f"Tried: {_call(attempt.tool, attempt.arguments)}",
        *(approvals or ["Approved: nothing since the last message."]),
        "This attempt did nothing. Tell the agent's maintainers, because without the guard it would have run.",
    ]
    subject = f"run-{run_number}-{digest([attempt.tool, attempt.arguments, refusal])[-16:]}"
    return Finding(Code.BLOCKED_BY_GUARD, subject, paragraphs)


def _call(tool: str, arguments: Any) -> str:
    text = f"{' '.join(tool.split())} {readable(parsed(canonical(arguments)))}"  # so that 16 and 16.0 look alike
    return text[:_LONGEST_CALL] + "…" * (len(text) > _LONGEST_CALL)


def without_permit(call: Call, run_number: int | None = None, fault: str = "") -> Iterator[Finding]:
    """The warning about a guarded call that this run, or with no number any run, has shown not to have run."""
    ended = [entry for entry in call.signs(Sign.NO_PERMIT) if run_number in (None, entry["run"])]
    if not ended or call.in_flight or call.ran or call.refusal or call.has(Sign.RELEASED):
        return
    reports = call.signs(Sign.RESULT, Sign.ERROR, Sign.REFUSAL)
    if not (call.action or reports or call.has(Sign.UNANSWERED)):  # the run broke off, and has its own warning
        return
    if call.approved:
        why = ", because the guard had stopped waiting for the console" * call.has(Sign.PERMIT_VOIDED)
        happened = f"{label(call)} was approved, but did not run: the tool never started{why}."
        advice = "If it is still wanted, ask the agent again."
    else:
        happened = f"{label(call)} did not run: its tool is guarded, and nobody approved it."
        advice = "Have the agent ask for approval before it calls this tool."
    paragraphs = [happened, _agents_word(reports[-1]) if reports else "", advice, fault * call.approved]
    sequences = [entry["sequence"] for entry in (*reports, *ended)]
    yield Finding(Code.CALL_NOT_RUN, f"call-{call.number}", paragraphs, sequences, call.number, stalls=call.approved)


def _agents_word(report: Json) -> str:
    if GUARD_PREFIX in report["text"]:
        return f"The guard stopped it: {readable(report['text'].partition(GUARD_PREFIX)[2])}"
    if report["kind"] != Sign.RESULT:
        return f"The agent reported {readable(report['text'])}."
    return (
        f"{DISPUTED} {readable(report['text'])}. If its author has put the guard on the wrong function, "
        f"the call did run. {CHECK} before you go on."
    )


def guard_missing(tools: Collection[str], subject: str) -> Finding:
    happened = f"The agent no longer says that these tools are guarded: {readable(sorted(tools))[:_LONGEST_CALL]}."
    return Finding(Code.GUARD_MISSING, subject, [happened, "What they do now rests on the agent's word alone."])


def cut_without_doubt(cause: str, subject: str, ended_at: int) -> Finding:
    happened = f"The decisions were sent, and then {cause.rstrip('.')}. The tools themselves have said which calls ran."
    advice = "No call is in doubt. Only the rest of the agent's reply is lost."
    return Finding(Code.RUN_FAILED, subject, [happened, advice], [ended_at], stalls=True)
