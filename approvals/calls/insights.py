"""Figures about decided calls, over the agents that the reader reviews."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, timedelta

from django.db.models import Sum
from django.utils import timezone

from approvals.access import Actor, readable_agents
from approvals.core.calls import CallStatus
from approvals.core.figures import Decider, Verdict, wait_seconds
from approvals.models import Agent, DailyFigure

LONGEST_DAYS = 366
USUAL_DAYS = 30
ENOUGH_TO_SUGGEST = 20  # People must have approved a tool this often, with no refusal and no edit.
_MOST_TOOLS = 100
_ENDINGS = (CallStatus.EXECUTED, CallStatus.FAILED, CallStatus.NOT_RUN, CallStatus.UNCONFIRMED)


@dataclass
class Day:
    day: date
    rules: int = 0
    people: int = 0
    expired: int = 0

    @property
    def total(self) -> int:
        return self.rules + self.people + self.expired


@dataclass
class ToolFigures:
    agent: Agent
    tool: str
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # The key is the decider and the verdict.
    waits: Counter[int] = field(default_factory=Counter)  # It counts people's decisions by step.

    def _sum(self, deciders: tuple[str, ...] = (Decider.RULES, Decider.PEOPLE), *verdicts: str) -> int:
        return sum(self.counts[decider, verdict] for decider in deciders for verdict in verdicts or Verdict)

    def _rate(self, verdict: str) -> float | None:
        if self._sum():
            return round(self._sum((Decider.RULES, Decider.PEOPLE), verdict) / self._sum(), 4)
        return None

    @property
    def calls(self) -> int:
        return self.counts.total()

    @property
    def by_rules(self) -> int:
        return self._sum((Decider.RULES,))

    @property
    def by_people(self) -> int:
        return self._sum((Decider.PEOPLE,))

    @property
    def rejection_rate(self) -> float | None:
        return self._rate(Verdict.REFUSED)

    @property
    def edit_rate(self) -> float | None:
        return self._rate(Verdict.EDITED)

    @property
    def median_wait_seconds(self) -> float | None:
        return wait_seconds(self.waits, 0.5)

    @property
    def p95_wait_seconds(self) -> float | None:
        return wait_seconds(self.waits, 0.95)

    @property
    def always_approved(self) -> bool:
        return self.by_people >= ENOUGH_TO_SUGGEST and self.by_people == self.counts[Decider.PEOPLE, Verdict.APPROVED]


@dataclass
class Insights:
    days: list[Day]
    tools: list[ToolFigures]  # These are the busiest first.
    endings: dict[str, int]  # It counts approved calls by status.


def insights(*, actor: Actor, slug: str = "", days: int = USUAL_DAYS) -> Insights:
    """Sum up today and the days before it, in UTC.

    A call is counted once it is over, on the day that it was decided.
    """
    agents = {agent.pk: agent for agent in readable_agents(actor) if slug in ("", agent.slug)}
    today = timezone.now().astimezone(UTC).date()
    by_day = {day: Day(day) for day in (today - timedelta(days=back) for back in reversed(range(days)))}
    rows = DailyFigure.objects.filter(agent__in=list(agents), day__range=(min(by_day), today))
    decided = rows.exclude(decider=Decider.EARLIER)
    for day, decider, count in decided.values_list("day", "decider").annotate(Sum("count")):
        setattr(by_day[day], "expired" if decider == Decider.NOBODY else decider, count)
    tools: dict[tuple[object, str], ToolFigures] = {}
    by_tool = decided.values_list("agent", "tool", "decider", "verdict", "wait_step").annotate(Sum("count"))
    for agent_id, tool, decider, verdict, step, count in by_tool:
        figures = tools.setdefault((agent_id, tool), ToolFigures(agents[agent_id], tool))
        figures.counts[decider, verdict] += count
        figures.waits[step] += count * (decider == Decider.PEOPLE)
    ended = defaultdict(int, rows.exclude(verdict=Verdict.REFUSED).values_list("status").annotate(Sum("count")))
    busiest = sorted(tools.values(), key=lambda each: (-each.calls, each.agent.slug, each.tool))[:_MOST_TOOLS]
    # A carried call's first attempt may lie before the period.
    return Insights(list(by_day.values()), busiest, {status: max(ended[status], 0) for status in _ENDINGS})
