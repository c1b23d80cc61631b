"""Applying an agent's rules to its items. Each item keeps its ruling, with the digest of the rules that gave it."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, lru_cache

from django.db.models import Prefetch, prefetch_related_objects

from approvals.core.calls import CallStatus, Sign
from approvals.core.items import Kind
from approvals.core.values import Json, dumps
from approvals.models import Agent, Batch, Item, Thread, ToolCall

from .rules.rule import WITHOUT_REVIEWERS, Rule, Then
from .rules.ruling import Needs, Ruling, read_arguments, rule_on, strictest

_SECONDS_FOR_A_BATCH = 1  # This runs under the thread's lock.


@dataclass(frozen=True)
class ItemRuling:
    """What `Item.ruling` holds."""

    then: str = Then.REVIEW
    decided_by: str = ""  # The rule with this digest approves or rejects it, or leaves it to the requester.
    needs: Needs = field(default_factory=Needs)
    deadline_seconds: int | None = None
    reason_for_review: str = ""  # It tells why no rule could approve the item, as the end of a sentence.
    rule: str = ""

    @classmethod
    def stored_on(cls, item: Item) -> "ItemRuling":
        if item.ruling:
            return cls(**{**item.ruling, "needs": Needs(**item.ruling["needs"])})
        return cls()

    @property
    def is_for_requester(self) -> bool:
        return self.then == Then.REQUESTER and not self.reason_for_review

    def store_on(self, item: Item, rules_digest: str) -> None:
        item.ruling = asdict(self)
        item.rule = self.rule
        item.rules_digest = rules_digest
        item.is_restricted = bool(self.needs.groups) or self.is_for_requester


STORED_FIELDS = ["ruling", "rule", "rules_digest", "is_restricted"]


def rules_of(agent: Agent) -> list[Rule]:
    return _parsed_rules(agent.rules_text)


@lru_cache(maxsize=100)
def _parsed_rules(text: str) -> list[Rule]:
    """A process keeps these, because each rule remembers its compiled condition."""
    return [Rule(each) for each in json.loads(text)]


def open_calls(thread: Thread) -> list[ToolCall]:
    """Find the calls that have no item of their own. An item that names no call may be about any of them."""
    calls = thread.calls.filter(status__in=[CallStatus.WAITING, CallStatus.RUNNING], decision="")
    return [call for call in calls.order_by("number") if not call.has(Sign.ASKED)]


class BatchRules:
    """The rules in force, for the items of one batch."""

    def __init__(self, batch: Batch) -> None:
        self.agent = batch.thread.agent
        self._thread = batch.thread
        self._rules = rules_of(self.agent)
        self._stop_at = 0.0
        self._sender: Callable[[], str] = cache(
            lambda: batch.thread.turns.values_list("sender__username", flat=True).get(number=batch.turn)
        )
        self._ask_who = any("requester" in rule.text.get("when", "") for rule in self._rules)

    def is_current(self, item: Item) -> bool:
        return item.rules_digest == self.agent.rules_digest

    def current(self, item: Item) -> ItemRuling:
        """If the rules have changed since the item was ruled on, it needs all that it did, and what they now add."""
        before = ItemRuling.stored_on(item)
        if self.is_current(item):
            return before
        now = self.first(item)
        # Two lists of groups could have no member in common, so new groups replace the old.
        needs = replace(before.needs, groups=[] if now.needs.groups else before.needs.groups).also(now.needs)
        is_same_rule = bool(now.decided_by) and now.decided_by == before.decided_by
        if before.then == Then.REVIEW:
            reviewed_by = before.rule
        else:
            reviewed_by = ""
        if is_same_rule and before.reason_for_review:
            return replace(now, needs=needs, reason_for_review=before.reason_for_review, rule=before.rule)
        if now.then in WITHOUT_REVIEWERS and not is_same_rule:
            return replace(
                now, needs=needs, reason_for_review="the rules were changed while it waited", rule=reviewed_by
            )
        return replace(now, needs=needs, rule=now.rule or reviewed_by)

    def first(self, item: Item) -> ItemRuling:
        if item.call_number or item.tool:
            ruling = self._rule_on(item.tool, self._doubt(item.tool_call) or read_arguments(item.argument_sources))
        else:
            ruling = self._on_open_calls(item)
        if item.kind == Kind.QUESTION and ruling.then in WITHOUT_REVIEWERS:
            ruling = replace(ruling, decides=None, doubt="it is a question, which only a reviewer can answer")
        named = ruling.decides or ruling.reviews
        later = ruling.would_reject
        return ItemRuling(
            then=ruling.then,
            decided_by=ruling.decides.digest if ruling.decides else "",
            needs=ruling.needs,
            deadline_seconds=ruling.reviews.text.get("deadline_seconds") if ruling.reviews else None,
            reason_for_review=f"{ruling.doubt}. The later rule “{later.name}” would reject it"
            if later
            else ruling.doubt,
            rule=named.name if named else "",
        )

    def _on_open_calls(self, item: Item) -> Ruling:
        """An item that names no call stands for each open one that has no item, so it meets the rules of them all."""
        rulings = [
            self._rule_on(call.name, self._doubt(call) or read_arguments(call.argument_sources))
            for call in self._open_calls
        ]
        if item.kind == Kind.APPROVAL:
            rulings.append(self._rule_on("", read_arguments(item.argument_sources)))
        return strictest(rulings)

    def on_edit(self, item: Item, arguments: Json) -> Ruling:
        if not self._rules:
            return Ruling()
        edited = read_arguments({"edit": dumps(arguments)})
        if item.call_number or item.tool:
            return self._on_edit_of(item.tool, edited)
        tools = {call.name for call in self._open_calls} or {""}
        return strictest([self._on_edit_of(tool, edited) for tool in sorted(tools)])

    def _on_edit_of(self, tool: str, arguments: Json | str) -> Ruling:
        ruling = self._rule_on(tool, arguments)
        # Otherwise an edit that one rule cannot read would get past every rule after it.
        if ruling.would_reject:
            return replace(ruling, decides=ruling.would_reject)
        return ruling

    @cached_property
    def _open_calls(self) -> list[ToolCall]:
        return open_calls(self._thread)

    @property
    def _requester(self) -> str:
        if self._ask_who:
            return self._sender()
        return ""

    def _doubt(self, call: ToolCall | None) -> str:
        if call and call.has(Sign.CHANGED, Sign.GARBLED):
            return "the agent described it in more than one way"
        if not self._stop_at:
            for rule in self._rules:
                _ = rule.condition  # A process compiles each only once, which is no cost of this batch.
            self._stop_at = time.thread_time() + _SECONDS_FOR_A_BATCH
        if time.thread_time() > self._stop_at:
            return "checking the rules on this batch took too long"
        return ""

    def _rule_on(self, tool: str, arguments: Json | str) -> Ruling:
        return rule_on(self._rules, tool, arguments, self._requester)


def load_calls_of_stale(items: Iterable[Item]) -> None:
    """Read, in one query, the calls of the items that have yet to meet a change of the rules."""
    stale = [item for item in items if item.rules_digest != item.batch.thread.agent.rules_digest]
    if stale:
        prefetch_related_objects(stale, Prefetch("tool_call", ToolCall.objects.only("evidence")))
