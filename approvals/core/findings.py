"""A finding is a place where what an agent or a program did disagrees with the decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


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
    CONSENT_NEEDED = "consent_needed"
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


@dataclass(frozen=True)
class Finding:
    code: Code
    subject: str  # With the code, it tells one finding from another, so that none is raised twice.
    paragraphs: Sequence[str]  # They say what happened and what it means, then what to do.
    sequences: Sequence[int] = ()
    call_number: int | None = None
    stalls: bool = False  # This says whether a recovery of the batch resolves it.

    @property
    def key(self) -> str:
        return f"{self.code}:{self.subject}"

    @property
    def level(self) -> Level:
        if self.code in _NOTICES:
            return Level.NOTICE
        return Level.WARNING

    @property
    def message(self) -> str:
        return "\n\n".join(filter(None, self.paragraphs))
