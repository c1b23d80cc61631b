"""What a run speaks, what it is for, and why a batch can stall after one."""

from enum import StrEnum


class Protocol(StrEnum):
    AG_UI = "ag-ui"
    RESPONSES = "responses"


class RunKind(StrEnum):
    MESSAGE = "message"
    RESUME = "resume"
    RESEND = "resend"
    RESEND_REMAINING = "resend_remaining"
    RELEASE = "release"  # The first half of a reask rejects what the agent is waiting for.
    FOLLOW_UP = "follow_up"  # The second half asks for the calls again.
    CLOSE = "close"


# The runs that say no to every item that the agent is waiting for, whatever people decided.
RELEASES = frozenset({RunKind.RELEASE, RunKind.CLOSE})
RESENDS = frozenset({RunKind.RESEND, RunKind.RESEND_REMAINING})


class Stall(StrEnum):
    UNDELIVERED = "undelivered"  # The agent never started the run.
    INVALID = "invalid"  # It refused an answer, and is still waiting.
    FORGOTTEN = "forgotten"  # It restarted, or let the pause expire.
    SPENT = "spent"  # It no longer knows answers that an earlier attempt may have acted on.
    UNKNOWN = "unknown"  # The resume may or may not have taken effect.
    PARTIAL = "partial"  # It took some answers and waits for the rest.
    REISSUED = "reissued"  # It ran nothing and asked again for a refused call.
    DROPPED = "dropped"  # The guard shows that approved calls did not run.
    HELD = "held"  # It will not go on without answers, and no recovery is known.
    WOULD_RERUN = "would_rerun"  # Any answer would run a call again.


class QueuedBecause(StrEnum):
    CONSOLE_BUSY = "console_busy"
    AGENT_BUSY = "agent_busy"
    REQUESTER_BUSY = "requester_busy"


class Origin(StrEnum):
    AGENT = "agent"
    USER = "user"
    CONSOLE = "console"
