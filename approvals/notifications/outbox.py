"""The outbox of notifications. A row commits with its event, and is delivered at least once."""

import uuid
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Least
from django.dispatch import receiver
from django.utils import timezone

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.common.signals import (
    CALLS_TO_DECIDE,
    USUAL_MILESTONES,
    Milestone,
    milestone,
    notification_queued,
    thread_saved,
)
from approvals.core.values import Json
from approvals.models import Agent, Item, Notification, NotificationStatus, Receiver, ReceiverKind, SlackMessage, Thread

from .errors import Skipped, Undelivered

TEST = "receiver.test"
FOLLOW = "message.update"  # A thread has changed, so its messages in Slack may no longer be true.
_LEASE = timedelta(seconds=60)  # No attempt takes as long.
_LEASE_FOR_SLACK = timedelta(seconds=30)
_MERGED_FOR = timedelta(seconds=0.5)
_LONGEST_REST_SECONDS = 60
_WAITS = (1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 7 * 3600, 12 * 3600)  # These seconds come to about a day.
_KEPT = timedelta(days=30)


def failing_count() -> int:
    """Say how many enabled receivers failed at their last attempt."""
    return Receiver.objects.filter(enabled=True, failing_since__isnull=False).count()


@receiver(milestone)
def _on_milestone(event: str, thread: Thread, batch_id: uuid.UUID | None, **_: Any) -> None:
    listening = Receiver.objects.filter(Q(agents=None) | Q(agents=thread.agent_id), enabled=True)
    told = [each for each in listening.only("kind", "events", "rules") if event in (each.events or USUAL_MILESTONES)]
    if any(each.rules for each in told):
        names = _rules_of(thread, batch_id)
        told = [each for each in told if not each.rules or names & {name.casefold() for name in each.rules}]
    if told:
        queue([each.pk for each in told], event, thread, _described(event, thread, batch_id))
    for each in told:
        if each.kind == ReceiverKind.SLACK and event in CALLS_TO_DECIDE:
            _expect_message(each, thread, batch_id)


def _rules_of(thread: Thread, batch_id: uuid.UUID | None) -> set[str]:
    """Give the names of the rules of a batch's items or, with no batch, of those in the thread's last turn."""
    items = Item.objects.filter(batch__thread=thread, batch__turn=thread.turn)
    if batch_id:
        items = Item.objects.filter(batch=batch_id)
    return {name for rule in set(items.values_list("rule", flat=True)) for name in names_of_rule(thread.agent, rule)}


def names_of_rule(agent: Agent, name: str) -> set[str]:
    """A receiver goes on hearing of a rule that has been renamed."""
    return {each.casefold() for each in (name, *agent.former_rule_names.get(name, {}))}


def _expect_message(to: Receiver, thread: Thread, batch_id: uuid.UUID | None) -> None:
    """The row comes before the post, so that a change during the post is followed too."""
    thread.is_in_slack = True
    if batch_id and not thread.slack_messages.filter(receiver=to, batch=batch_id).exists():
        SlackMessage.objects.create(receiver=to, thread=thread, batch_id=batch_id)


@receiver(thread_saved)
def follow(thread: Thread, **_: Any) -> None:
    """Have the messages of a locked thread brought up to date. An update that is still waiting takes this one in."""
    if not thread.is_in_slack:
        return
    for receiver_id in set(thread.slack_messages.values_list("receiver", flat=True)):
        updates = Notification.objects.filter(thread=thread, receiver=receiver_id, event=FOLLOW)
        waiting = updates.filter(status=NotificationStatus.PENDING, claim=None)
        due_at = timezone.now() + _MERGED_FOR
        # Writing to the row keeps it from being claimed before this change is committed.
        if not waiting.update(attempts=0, due_at=Least("due_at", due_at)):
            updates.create(receiver_id=receiver_id, thread=thread, event=FOLLOW, due_at=due_at)


def _described(event: str, thread: Thread, batch_id: uuid.UUID | None) -> Json:
    """Give ids to fetch more by, and the tools' names. It has no arguments, and no title, which often repeats them."""
    if batch_id:
        tools = list(Item.objects.filter(batch=batch_id).values_list("tool", flat=True))
    else:
        tools = []
    warnings = thread.findings.open_warnings().values_list("code", flat=True)
    batch: Any = thread.batches.values("status", "assignee__username").get(pk=batch_id) if batch_id else {}
    return {
        "agent": thread.agent.slug,
        "thread": str(thread.pk),
        "batch": batch_id and str(batch_id),
        "batch_status": batch.get("status"),
        **({"assignee": batch["assignee__username"]} if event == Milestone.BATCH_ASSIGNED else {}),
        "items": len(tools),
        "tools": [tool[:200] for tool in dict.fromkeys(tools) if tool][:50],
        "warnings": sorted(set(warnings)),
    }


def queue(receiver_ids: list[uuid.UUID], event: str, thread: Thread | None, data: Json) -> list[Notification]:
    rows = [Notification(receiver_id=pk, event=event, thread=thread, data=data) for pk in receiver_ids]
    wake_notifier()
    return Notification.objects.bulk_create(rows)


def wake_notifier() -> None:
    transaction.on_commit(lambda: notification_queued.send_robust(Notification))


def _due() -> QuerySet[Notification]:
    return Notification.objects.filter(status=NotificationStatus.PENDING, due_at__lte=timezone.now())


def _to_try() -> QuerySet[Notification]:
    """A disabled receiver's old messages are still kept true, and blanked."""
    is_awake = Q(receiver__resting_until=None) | Q(receiver__resting_until__lte=timezone.now())
    return _due().filter(is_awake, Q(receiver__enabled=True) | Q(event=FOLLOW))


def receivers_with_work() -> list[uuid.UUID]:
    waiting = Receiver.objects.filter(Exists(_to_try().filter(receiver=OuterRef("pk"))))
    return list(waiting.values_list("pk", flat=True))


def claim_next(receiver_id: uuid.UUID) -> Notification | None:
    """Give the receiver's longest-due notification, leased for one attempt."""
    due = _to_try().filter(receiver=receiver_id).select_related("receiver")
    while found := due.order_by("due_at").first():
        with transaction.atomic():
            lease = _LEASE
            if found.receiver.kind == ReceiverKind.SLACK:
                lease = _LEASE_FOR_SLACK
                if not _take_the_only_turn(receiver_id):
                    return None
            found.claim = uuid.uuid4()
            found.attempts = found.attempts + 1
            # Of several processes that read this row, the update matches for only one.
            claimed = {"claim": found.claim, "due_at": timezone.now() + lease, "attempts": F("attempts") + 1}
            if _due().filter(pk=found.pk).update(**claimed):
                return found
    return None


def _take_the_only_turn(receiver_id: uuid.UUID) -> bool:
    """Slack gets one attempt at a time from all processes, so that an older update cannot overtake a newer one."""
    if not Receiver.objects.select_for_update(no_key=True).filter(pk=receiver_id).first():
        return False
    pending = Notification.objects.filter(status=NotificationStatus.PENDING, receiver=receiver_id)
    return not pending.filter(claim__isnull=False, due_at__gt=timezone.now()).exists()


@transaction.atomic
def finish_attempt(claimed: Notification, problem: Undelivered | Skipped | None) -> None:
    """Record how an attempt went, unless its claim is lost. With no problem, it was delivered."""
    target = Receiver.objects.select_for_update(no_key=True).filter(pk=claimed.receiver_id).first()
    held = Notification.objects.filter(pk=claimed.pk, claim=claimed.claim)
    if not (target and held.update(claim=None, **_outcome(claimed, problem))):
        return
    if claimed.event == FOLLOW and not isinstance(problem, Undelivered):
        Notification.objects.filter(pk=claimed.pk).delete()  # It was no event, so it is no part of the history.
    if isinstance(problem, Undelivered):
        _note_failure(target, claimed, problem)
    elif problem is None:
        target.failing_since = None
        target.last_error = ""
        target.last_delivered_at = timezone.now()
    target.save(update_fields=["enabled", "resting_until", "failing_since", "last_error", "last_delivered_at"])


def _outcome(claimed: Notification, problem: Undelivered | Skipped | None) -> Json:
    now = timezone.now()
    if problem is None:
        return {"status": NotificationStatus.DELIVERED, "finished_at": now, "error": ""}
    if isinstance(problem, Skipped):
        return {"status": NotificationStatus.SKIPPED, "finished_at": now, "error": ""}
    if problem.is_passing and claimed.event != TEST:  # It keeps all its attempts.
        # Unless only the rate was limited, it goes to the back, in case the fault is its own.
        return {
            "due_at": claimed.due_at if problem.retry_after else now,
            "attempts": claimed.attempts - 1,
            "error": problem.cause,
        }
    if claimed.attempts > len(_WAITS) or claimed.event == TEST:
        return {"status": NotificationStatus.FAILED, "finished_at": now, "error": problem.cause}
    wait = max(_WAITS[claimed.attempts - 1], min(problem.retry_after, _WAITS[-1]))
    return {"due_at": now + timedelta(seconds=wait), "error": problem.cause}


def _note_failure(target: Receiver, claimed: Notification, problem: Undelivered) -> None:
    """A receiver that says it is gone is disabled, unless it has been given another URL meanwhile."""
    now = timezone.now()
    if problem.is_passing and problem.retry_after:  # A limit on the rate is no fault.
        target.resting_until = now + timedelta(seconds=min(problem.retry_after, _WAITS[-1]))
        return
    target.failing_since = target.failing_since or now
    target.last_error = problem.cause
    if problem.is_passing:
        seconds = 1 + (now - target.failing_since).total_seconds() / 4
        target.resting_until = now + timedelta(seconds=min(seconds, _LONGEST_REST_SECONDS))
    if problem.is_gone and target.enabled and target.sealed_url == claimed.receiver.sealed_url:
        target.enabled = False
        audit.record(THE_CONSOLE, "receiver.changed", receiver=target.name, changes={"enabled": False})


def failing_by_receiver() -> dict[str, int]:
    """Count, by each receiver's name, what has failed and has not been delivered since."""
    failing = Notification.objects.filter(status__in=[NotificationStatus.PENDING, NotificationStatus.FAILED])
    is_only_rate_limited = Q(attempts=0, receiver__failing_since=None)
    failing = failing.exclude(error="").exclude(event=TEST).exclude(is_only_rate_limited)
    counts = dict(failing.values_list("receiver").annotate(Count("pk")))
    return {name: counts.get(pk, 0) for pk, name in Receiver.objects.values_list("pk", "name")}


def forget_old() -> None:
    old = Notification.objects.filter(created_at__lt=timezone.now() - _KEPT)
    while Notification.objects.filter(pk__in=old.values("pk")[:1000]).delete()[0]:
        pass
