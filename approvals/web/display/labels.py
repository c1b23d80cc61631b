"""The words, icons and tones of statuses. A status is never shown by its colour alone."""

from collections.abc import Iterable
from datetime import timedelta

from django.template.defaultfilters import pluralize

from approvals.core.calls import NO_RUN, HasEvidence, Witness
from approvals.core.values import Json
from approvals.review.rules.ruling import Needs

# By status: its label, its icon and its tone.
BADGES: dict[str, tuple[str, str, str]] = {
    "waiting": ("waiting", "clock", "accent"),
    "running": ("running", "loader-circle", "accent"),
    "blocked": ("blocked", "octagon-alert", "bad"),
    "idle": ("idle", "circle-check", "quiet"),
    "executed": ("executed", "check", "good"),
    "failed": ("failed", "triangle-alert", "bad"),
    "rejected": ("rejected", "x", "bad"),
    "cancelled": ("cancelled", "ban", "quiet"),
    "expired": ("expired", "timer-off", "quiet"),
    "not_run": ("not run", "circle-minus", "warn"),
    "unconfirmed": ("unconfirmed", "circle-question-mark", "warn"),
    "undecided": ("undecided", "circle-dashed", "quiet"),
    "approve": ("approved", "check", "good"),
    "respond": ("answered", "message-square", "good"),
    "reject": ("rejected", "x", "bad"),
    "cancel": ("cancelled", "ban", "quiet"),
    "expire": ("expired", "timer-off", "warn"),
}

# By the status of a call that is over: the answer to "did it run?".
WHETHER_IT_RAN = {
    "executed": "Yes, the agent reported a result.",
    "failed": "It failed, and may have had effects.",
    "unconfirmed": "It may or may not have run.",
    "not_run": "No.",
    **dict.fromkeys(("rejected", "cancelled", "expired"), "No, as far as the agent reported."),
}

# The same, where the guard vouches for the status.
WHETHER_IT_RAN_BY_THE_GUARD = {
    "executed": "Yes, confirmed by the tool.",
    "failed": "The tool says that it failed. It may have had effects.",
    "not_run": "No, the tool never started.",
}

# The same, where a reviewer has looked in the real system.
WHETHER_IT_RAN_BY_A_PERSON = {"executed": "Yes, a reviewer has checked.", "not_run": "No, a reviewer has checked."}

# Finding codes, and run kinds.
HEADINGS = {
    "approval_unconfirmed": "An approved call is unconfirmed",
    "interrupt_reissued": "The agent asked again",
    "tool_failed": "A tool failed",
    "possibly_ran_twice": "A call may have run twice",
    "result_after_rejection": "A result came after a rejection",
    "ran_before_decision": "A call ran before it was decided",
    "arguments_differ": "The arguments differ",
    "not_deliverable": "The request did not get through",
    "delivery_unknown": "The delivery is uncertain",
    "run_failed": "The run failed",
    "call_unanswered": "A call got no result",
    "pause_wiped": "The agent did not wait for a decision",
    "consent_needed": "Someone must sign in first",
    "outcome_unknown": "It is not known how the run ended",
    "loop_stopped": "The agent keeps asking",
    "blocked_by_guard": "The guard stopped a call",
    "call_not_run": "A call did not run",
    "confirmation_contradicted": "Accounts of a call disagree",
    "guard_missing": "A tool is no longer guarded",
    "agent_url_changed": "The agent's address changed",
    "interrupt_missing": "An interrupt was missing",
    "snapshot_incomplete": "A snapshot was incomplete",
    "protocol_violation": "The stream broke the protocol",
    "message": "Message",
    "resume": "Decisions",
    "resend": "Resend",
    "resend_remaining": "Resend the remaining answers",
    "release": "Rejection to free the thread",
    "follow_up": "Follow-up",
    "close": "Rejection to close the batch",
}


def badges_of_a_request(statuses: Iterable[str]) -> list[str]:
    """A decided request is shown by how its calls stand. One that still waits has been approved, and has not begun."""
    present = {"approve" if status == "waiting" else status for status in statuses}
    return [name for name in BADGES if name in present]


def witness(call: HasEvidence) -> str:
    """Say on whose word a chip's status rests."""
    if call.confirmation and call.confirmed_by == Witness.PERSON:
        return f"checked by {call.confirmation['by']}"
    if call.confirmed_by == Witness.GUARD:
        if call.ran:
            return "confirmed by the tool"
        if all(entry["run"] == NO_RUN for entry in call.evidence):  # A program need not use the guard.
            return "no permit was used"
        return "confirmed by the guard"
    return "reported by the agent"


def whether_it_ran(ending: Json) -> str:
    """Read that from a `call.ended` entry."""
    vouched = {"guard": WHETHER_IT_RAN_BY_THE_GUARD, "person": WHETHER_IT_RAN_BY_A_PERSON}
    return (WHETHER_IT_RAN | vouched.get(ending.get("confirmed_by") or "", {}))[ending["status"]]


def span(length: timedelta) -> str:
    """Word it as `static/js/time.js` does, which takes over once the page has loaded."""
    minutes = int(abs(length).total_seconds()) // 60
    if minutes < 60:
        return f"{minutes} min"
    if minutes < 48 * 60:
        return f"{minutes // 60} h"
    return f"{minutes // (24 * 60)} days"


def duration(seconds: int) -> str:
    """Word it exactly, in the largest unit that fits."""
    units = {"day": 24 * 3600, "hour": 3600, "minute": 60, "second": 1}
    unit, count = next((unit, seconds // size) for unit, size in units.items() if seconds % size == 0)
    return f"{count:,} {unit}{pluralize(count)}"


def from_whom(needs: Needs) -> str:
    """Give the words that follow a number of approvals."""
    groups = " and also in ".join(" or ".join(each) for each in needs.groups)
    words = ""
    if groups:
        words += f" from people in {groups}"
    if needs.people_only:
        words += ", and not from a script"
    return words
