"""Trying rules on an agent's past items. Nothing is stored."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from approvals import access
from approvals.access import Actor
from approvals.core.items import Kind
from approvals.core.votes import Action, is_a_rule
from approvals.models import Agent, Item, Turn
from approvals.presenting.presenter import Presenter
from approvals.review.rules.rule import Rule, Then
from approvals.review.rules.ruling import Ruling, read_arguments, rule_on

from . import registry

MOST_ITEMS = 5000
_MOST_SECONDS = 5


@dataclass(frozen=True)
class TriedItem:
    item: Item
    rule: str
    then: str
    detail: str


@dataclass
class Trial:
    items: int = 0
    approve: int = 0
    reject: int = 0
    requester: int = 0
    sampled: bool = False  # It is true if only the latest items were tried.
    by_rule: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    errors: list[TriedItem] = field(default_factory=list)
    disagreements: list[TriedItem] = field(default_factory=list)

    @property
    def review(self) -> int:
        return self.items - self.approve - self.reject - self.requester


def latest_items(agent: Agent) -> QuerySet[Item]:
    """Give its approval items, newest first."""
    return Item.objects.filter(batch__thread__agent=agent, batch__thread__erased_at=None, kind=Kind.APPROVAL).order_by(
        "-pk"
    )


def try_rules(*, actor: Actor, agent: Agent, rules: Any) -> Trial:
    access.require_admin(actor)
    checked = [Rule(text) for text in registry.checked_rules(rules)]
    trial = Trial()
    turn = Turn.objects.filter(thread=OuterRef("batch__thread"), number=OuterRef("batch__turn"))
    # A carried approval is an earlier item over again.
    rows = latest_items(agent).filter(carried_from=None).select_related("batch")
    rows = rows.only("tool", "argument_sources", "decision", "call_number", "batch__thread", "batch__created_at")
    items = rows.annotate(sender=Subquery(turn.values("sender__username")))[: MOST_ITEMS + 1].iterator(200)
    stop_at = time.monotonic() + _MOST_SECONDS
    ruled = []
    for item in islice(items, MOST_ITEMS):
        ruled.append((item, rule_on(checked, item.tool, read_arguments(item.argument_sources), item.sender or "")))
        if time.monotonic() > stop_at:
            break
    trial.items = len(ruled)
    trial.sampled = next(items, None) is not None
    approved_at: dict[str, deque[datetime]] = defaultdict(deque)
    for item, ruling in reversed(ruled):
        decides = ruling.decides and _is_within_limit(ruling.decides, approved_at, item.batch.created_at)
        _count(trial, item, ruling, ruling.decides if decides else None)
    trial.errors = _shown(trial.errors)
    trial.disagreements = _shown(trial.disagreements)
    return trial


def _shown(tried: list[TriedItem]) -> list[TriedItem]:
    presenter = Presenter()
    items = presenter.all_shown(each.item for each in tried)
    return [
        replace(each, item=item, detail=presenter.masks(item.batch.thread_id).reported(each.detail))
        for each, item in zip(tried, items, strict=True)
    ]


def _is_within_limit(rule: Rule, approved_at: dict[str, deque[datetime]], now: datetime) -> bool:
    if "limit" not in rule.text:
        return True
    times = approved_at[rule.name]
    limit = rule.text["limit"]
    while times and times[0] <= now - timedelta(seconds=limit["per_seconds"]):
        times.popleft()
    if len(times) >= limit["count"]:
        return False
    times.append(now)
    return True


def _count(trial: Trial, item: Item, ruling: Ruling, decides: Rule | None) -> None:
    if ruling.failed:
        trial.errors.append(TriedItem(item, ruling.failed.name, Then.REVIEW, ruling.doubt))
    elif (matched := decides or ruling.reviews) and not ruling.doubt:
        trial.by_rule[matched.name] += 1
    if decides is None:
        return
    if decides.then == Then.REQUESTER:
        trial.requester += 1
        return
    approves = decides.then == Then.APPROVE
    trial.approve = trial.approve + approves
    trial.reject = trial.reject + (not approves)
    said = item.decided
    if said is None or all(map(is_a_rule, said.by)):  # An expiry is by nobody.
        return
    if said.edited_arguments is not None:
        did = "edited"
    elif said.action == Action.APPROVE:
        did = "approved"
    else:
        did = "rejected"
    if did != ("approved" if approves else "rejected"):
        trial.disagreements.append(TriedItem(item, decides.name, decides.then, f"people {did} it"))
