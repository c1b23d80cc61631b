"""What people are told when the guard has stopped a call, or shows that one did not run."""

from collections.abc import Collection, Sequence
from typing import Any

from approvals.core.findings import Code, Finding
from approvals.core.permits import Refusal
from approvals.core.values import canonical, digest, parsed, readable

from ..attempts import Attempt

_LONGEST_CALL = 500
_MOST_APPROVALS = 5


def blocked_by_guard(
    attempt: Attempt, refusal: Refusal, approved: Sequence[tuple[str, Any, bool]], run_number: int
) -> Finding:
    """`approved` has the tool and arguments of each approval of the turn, and whether it has been used."""
    is_a_repeat = refusal == Refusal.ALREADY_USED
    if is_a_repeat:
        happened = "The agent tried to run a tool a second time."
    else:
        happened = "The agent tried to run a tool."
    paragraphs = [
        f"{happened} The guard stopped it, because {refusal.reason}.",
        f"Tried: {_call(attempt.tool, attempt.arguments)}",
    ]

    likeliest_first = sorted(approved, key=lambda each: (each[0] != attempt.tool, each[2] != is_a_repeat))
    for tool, arguments, is_used in likeliest_first[:_MOST_APPROVALS]:
        if is_used:
            paragraphs.append(f"Approved: {_call(tool, arguments)} (already used)")
        else:
            paragraphs.append(f"Approved: {_call(tool, arguments)}")
    if len(approved) > _MOST_APPROVALS:
        paragraphs.append(f"And {len(approved) - _MOST_APPROVALS} more.")
    if not approved:
        paragraphs.append("Approved: nothing since the last message.")

    if refusal == Refusal.LAPSED:
        paragraphs.append("This attempt did nothing. If the call is still wanted, it needs a new decision.")
    else:
        paragraphs.append(
            "This attempt did nothing. Tell the agent's maintainers, because without the guard it would have run."
        )
    subject = f"run-{run_number}-{digest([attempt.tool, attempt.arguments, refusal])[-16:]}"
    return Finding(Code.BLOCKED_BY_GUARD, subject, paragraphs)


def _call(tool: str, arguments: Any) -> str:
    # 16 and 16.0 must look alike.
    text = f"{' '.join(tool.split())} {readable(parsed(canonical(arguments)))}"
    if len(text) > _LONGEST_CALL:
        return f"{text[:_LONGEST_CALL]}…"
    return text


def guard_missing(tools: Collection[str], subject: str) -> Finding:
    happened = f"The agent no longer says that these tools are guarded: {readable(sorted(tools))[:_LONGEST_CALL]}."
    return Finding(Code.GUARD_MISSING, subject, [happened, "What they do now rests on the agent's word alone."])


def cut_without_doubt(cause: str, subject: str, ended_at: int) -> Finding:
    happened = f"The decisions were sent, and then {cause.rstrip('.')}. The tools themselves have said which calls ran."
    advice = "No call is in doubt. Only the rest of the agent's reply is lost."
    return Finding(Code.RUN_FAILED, subject, [happened, advice], [ended_at], stalls=True)
