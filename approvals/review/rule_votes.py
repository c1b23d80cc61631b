"""Storing what the rules make of a batch's items, and casting the rules' votes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Count, Max, Q
from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.core.calls import Call
from approvals.core.items import Answer
from approvals.core.runs import Origin
from approvals.core.values import dumps
from approvals.core.votes import Action
from approvals.models import Agent, AuditEntry, Batch, Item, Message, RuleLock, Vote

from . import earlier_calls, sources
from .items import core_item, describe
from .rules import repeats
from .rules.rule import Rule, Then
from .rulings import STORED_FIELDS, BatchRules, ItemRuling, load_calls_of_stale, rules_of


def reject(items: Iterable[Item]) -> None:
    """Cast the vote of each rule that rejects one of these items."""
    _cast({item: rule for item in items if (rule := _deciding(item, Then.REJECT))})


def approve(batch: Batch, items: Sequence[Item], calls: Mapping[int, Call]) -> None:
    """Cast the approving rules' votes on a batch that has just opened, and note on each other item why it gets none."""
    wanted = {item: rule for item in items if (rule := _deciding(item, Then.APPROVE)) and not item.carried_from_id}
    if not wanted:
        return
    barred = _barred(batch, list(wanted), calls)
    # A carried approval is for one of several equal calls, so it comes first.
    approvable = [item for item in items if item.carried_from_id] + [item for item in wanted if item not in barred]
    twice = repeats.duplicates(map(core_item, approvable))
    barred |= {item: repeats.TWICE for item in wanted if str(item.pk) in twice}
    barred |= _about_an_earlier_subject(batch, [item for item in wanted if item not in barred])
    left = _approvals_left(batch.thread.agent, wanted.values())
    for item, rule in wanted.items():
        if item not in barred and rule.name in left:
            left[rule.name] -= 1
            if left[rule.name] < 0:
                barred[item] = "the rule has reached its limit"
    leave_to_reviewers(barred)
    _cast({item: rule for item, rule in wanted.items() if item not in barred})


def screen_for_requester(batch: Batch, items: Sequence[Item], calls: Mapping[int, Call]) -> None:
    """On a batch that has just opened, leave to reviewers each item that the requester cannot confirm after all."""
    wanted = [item for item in items if _deciding(item, Then.REQUESTER) and not item.carried_from_id]
    if not wanted:
        return
    if not batch.thread.current_turn().is_from_gateway:
        leave_to_reviewers(
            dict.fromkeys(wanted, "the message did not come from a chat, so nobody can confirm it there")
        )
        return
    untied = {item: "the agent did not say which call it is about" for item in wanted if not item.call_number}
    repeated = _about_an_earlier_subject(batch, wanted)
    leave_to_reviewers(repeated | untied | _barred(batch, wanted, calls, batch.thread.requester_name))


def screen_confirmations(batch: Batch, items: list[Item]) -> list[Item]:
    """Leave to reviewers each item whose subject was decided elsewhere while it waited in the chat, and list them."""
    repeated = _about_an_earlier_subject(batch, items)
    leave_to_reviewers(repeated)
    return list(repeated)


def leave_to_reviewers(reasons: Mapping[Item, str]) -> None:
    _store({item: replace(ItemRuling.stored_on(item), reason_for_review=why) for item, why in reasons.items()})


def _barred(batch: Batch, items: list[Item], calls: Mapping[int, Call], requester: str = "") -> dict[Item, str]:
    """Give the items that cannot go without reviewers, and why."""
    if batch.thread.said_no:
        return dict.fromkeys(items, "someone has said no since the last message")
    sender = batch.thread.turns.select_related("sender").get(number=batch.turn).sender
    if not access.may_use(Actor(sender), batch.thread.agent):
        return dict.fromkeys(items, "whoever asked may no longer use this agent")
    asked = [core_item(each) for each in items]
    first_run = _first_run_since_message(batch)
    why_not = repeats.why_not_again(calls, asked, _said_since(batch, first_run), first_run, requester=requester)
    barred = {item: why for item in items if (why := why_not.get(str(item.pk)))}
    refused = sources.of(batch).refused_tools(batch, {item.tool for item in items})
    barred |= {item: refused[item.tool] for item in items if item.tool in refused}
    return barred | {
        item: "the agent does not take an approval for it" for item in items if Action.APPROVE not in item.actions
    }


def _about_an_earlier_subject(batch: Batch, items: list[Item]) -> dict[Item, str]:
    if not (items := earlier_calls.with_a_declared_subject(items)):
        return {}
    lock_agent(batch.thread.agent)
    return earlier_calls.barred(items)


def lock_agent(agent: Agent) -> None:
    """Make every other transaction that decides by what this agent's other threads hold wait until this one ends."""
    RuleLock.objects.bulk_create([RuleLock(agent=agent)], ignore_conflicts=True)
    RuleLock.objects.select_for_update().get(agent=agent)


def _first_run_since_message(batch: Batch) -> int:
    """Find the run that carried the last message. The results of a client's tools begin a turn, but are no message."""
    if batch.number == 1:  # Nothing has been decided in this thread, so it makes no difference.
        return 0
    spoken = Message.objects.filter(thread=batch.thread_id, origin=Origin.USER)
    return int(spoken.aggregate(last=Max("run_number", default=0))["last"])


def _said_since(batch: Batch, first_run: int) -> list[Answer]:
    """List the decisions on the earlier batches since this run. An expiry hides votes, so those are added."""
    if batch.number == 1:
        return []
    rows = Item.objects.filter(batch__thread=batch.thread, batch__run__number__gte=first_run).exclude(batch=batch)
    items = {row.pk: core_item(row) for row in rows.select_related("batch").defer("batch__held")}
    said = [Answer(item, item.decision) for item in items.values() if item.decision]
    expired = [pk for pk, item in items.items() if item.decision and item.decision.action == Action.EXPIRE]
    for vote in Vote.objects.filter(item__in=expired, counts=True).select_related("user"):
        said.append(Answer(items[vote.item_id], vote.answer))
    return said


def _approvals_left(agent: Agent, rules: Iterable[Rule]) -> dict[str, int]:
    """Count the approvals left to each rule that has a limit.

    No other transaction can use any of them up until this one ends.
    """
    if not (limited := {rule.name: rule for rule in rules if "limit" in rule.text}):
        return {}
    lock_agent(agent)
    return {name: rule.text["limit"]["count"] - _approvals_given(agent, rule) for name, rule in limited.items()}


def _approvals_given(agent: Agent, rule: Rule) -> int:
    """Count the rule's approvals within its limit's period, with those for its tools under its former names."""
    under_its_names = Q(rule=rule.name)
    for name, until in agent.former_rule_names.get(rule.name, {}).items():
        under_its_names |= Q(rule=name, at__lte=datetime.fromisoformat(until))
    since = timezone.now() - timedelta(seconds=rule.text["limit"]["per_seconds"])
    given = Vote.objects.filter(item__batch__thread__agent=agent, user=None, action=Action.APPROVE, carried=False)
    counts = given.filter(under_its_names, at__gt=since).order_by().values_list("rule", "item__tool")
    return sum(count for name, tool, count in counts.annotate(Count("pk")) if name == rule.name or rule.covers(tool))


def catch_up(items: Sequence[Item]) -> list[Item]:
    """Apply a change of the rules to one open batch's items. Returns those that had not met it yet."""
    load_calls_of_stale(items)
    if items:
        rules = BatchRules(batch := items[0].batch)
    else:
        rules = None
    if rules is None or not (stale := {item: rules.current(item) for item in items if not rules.is_current(item)}):
        return []
    replaced = [item for item, ruling in stale.items() if ruling.decided_by != ItemRuling.stored_on(item).decided_by]
    Vote.objects.filter(item__in=replaced, user=None).update(counts=False)
    _store(stale)
    reject(replaced)
    for item, ruling in stale.items():
        if ruling.deadline_seconds:
            due = batch.created_at + timedelta(seconds=ruling.deadline_seconds)
        else:
            due = None
        if due and (item.expires_at is None or due < item.expires_at):
            item.expires_at = due
            batch.next_expiry = min(due, batch.next_expiry or due)
            item.save(update_fields=["expires_at"])
    return list(stale)


def _deciding(item: Item, then: Then) -> Rule | None:
    ruling = ItemRuling.stored_on(item)
    if ruling.then != then:
        return None
    rules = rules_of(item.batch.thread.agent)
    return next((rule for rule in rules if rule.digest == ruling.decided_by), None)


def _store(rulings: Mapping[Item, ItemRuling]) -> None:
    alike = defaultdict(list)  # Most of a batch gets the same ruling.
    for item, ruling in rulings.items():
        ruling.store_on(item, item.batch.thread.agent.rules_digest)
        alike[dumps(item.ruling)].append(item)
    for group in alike.values():
        fields = {name: getattr(group[0], name) for name in STORED_FIELDS}
        Item.objects.filter(pk__in=[item.pk for item in group]).update(**fields)


def _cast(rules: Mapping[Item, Rule]) -> None:
    if not rules:
        return
    votes = []
    entries = []
    for item, rule in rules.items():
        if Action.REJECT in item.actions:
            no = Action.REJECT
        else:
            no = Action.CANCEL
        if rule.then == Then.APPROVE:
            action = Action.APPROVE
        else:
            action = no
        votes.append(
            Vote(item=item, rule=rule.name, rule_digest=rule.digest, action=action, reason=rule.text.get("reason", ""))
        )
        data = {**describe(item, votes[-1].answer), "rule_text": rule.text}
        entries.append(audit.entry(Actor(rule=rule.name), "item.voted", item.batch.thread, **data))
    Vote.objects.bulk_create(votes)
    AuditEntry.objects.bulk_create(entries)
