"""What the protocol's code needs to know of a run in order to read its events."""

from dataclasses import dataclass, field

from approvals.core.items import Answer, Item
from approvals.core.limits import Limits
from approvals.core.runs import RELEASES, RESENDS, Protocol, RunKind
from approvals.core.values import Json


@dataclass(frozen=True)
class AgentSettings:
    """The agent's settings that bear on reading a run."""

    dialect: str = ""
    refusal_pattern: str = ""
    answer_templates: Json | None = None
    deadline_seconds: int | None = None
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True)
class RunFacts:
    """What the core needs to know of a run in order to read its events."""

    number: int
    kind: str = RunKind.MESSAGE
    settings: AgentSettings = field(default_factory=AgentSettings)
    dialect: str = ""  # The thread was last seen to speak this dialect.
    client_tools: frozenset[str] = frozenset()
    answers: list[Answer] = field(default_factory=list)  # The run delivers these.
    last_turn_items: list[Item] = field(default_factory=list)  # They are from the last turn that had any.
    stall: str = ""  # The run tries to recover from this stall.
    protocol: str = Protocol.AG_UI

    @property
    def resumes(self) -> bool:
        return self.kind not in (RunKind.MESSAGE, RunKind.FOLLOW_UP)

    @property
    def resends(self) -> bool:
        return self.kind in RESENDS

    @property
    def releases(self) -> bool:
        return self.kind in RELEASES
