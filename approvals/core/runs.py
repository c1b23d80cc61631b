"""What a run is for, and why a batch can stall after one."""

from dataclasses import dataclass, field
from enum import StrEnum

from .items import Answer, Item
from .limits import Limits
from .values import Json


class RunKind(StrEnum):
    MESSAGE = "message"
    RESUME = "resume"
    RESEND = "resend"
    RESEND_REMAINING = "resend_remaining"
    RELEASE = "release"  # the first half of a reask, which rejects what the agent is waiting for
    FOLLOW_UP = "follow_up"  # the second half, which asks for the calls again
    CLOSE = "close"


# The runs that say no to every item that the agent is waiting for, whatever people decided.
RELEASES = frozenset({RunKind.RELEASE, RunKind.CLOSE})
RESENDS = frozenset({RunKind.RESEND, RunKind.RESEND_REMAINING})


class Stall(StrEnum):
    UNDELIVERED = "undelivered"  # the agent never started the run
    INVALID = "invalid"  # it refused an answer, and is still waiting
    FORGOTTEN = "forgotten"  # it restarted, or let the pause expire
    SPENT = "spent"  # it no longer knows answers that an earlier attempt may have acted on
    UNKNOWN = "unknown"  # the resume may or may not have taken effect
    PARTIAL = "partial"  # it took some answers and waits for the rest
    REISSUED = "reissued"  # it ran nothing and asked again for a refused call
    DROPPED = "dropped"  # the guard shows that approved calls did not run
    HELD = "held"  # it will not go on without answers, and no recovery is known
    WOULD_RERUN = "would_rerun"  # any answer would run a call again


@dataclass(frozen=True)
class AgentSettings:
    """The agent's settings that bear on reading a run."""

    dialect: str = ""
    refusal_pattern: str = ""
    answer_templates: Json | None = None
    deadline_seconds: int | None = None
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True)
class Run:
    """What the core needs to know of a run in order to read its events."""

    number: int
    kind: str = RunKind.MESSAGE
    settings: AgentSettings = field(default_factory=AgentSettings)
    dialect: str = ""  # the one last seen on the thread
    client_tools: frozenset[str] = frozenset()
    answers: list[Answer] = field(default_factory=list)  # what it delivers
    last_turn_items: list[Item] = field(default_factory=list)  # of the last turn that had any
    stall: str = ""  # the one that it tries to recover from

    @property
    def resumes(self) -> bool:
        return self.kind not in (RunKind.MESSAGE, RunKind.FOLLOW_UP)

    @property
    def resends(self) -> bool:
        return self.kind in RESENDS

    @property
    def releases(self) -> bool:
        return self.kind in RELEASES
