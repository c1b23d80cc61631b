"""The outbox of notifications. A row commits with its event, and is delivered at least once."""

import uuid
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.common.signals import USUAL_MILESTONES, Milestone, milestone, notification_queued
from approvals.core.values import Json
from approvals.models import Item, Notification, NotificationStatus, Receiver, Thread

TEST = "receiver.test"
_LEASE = timedelta(seconds=60)  # No attempt takes as long.
_WAITS = (1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 7 * 3600, 12 * 3600)  # These seconds come to about a day.
_KEPT = timedelta(days=30)


def failing_count() -> int:
    """Say how many enabled receivers failed at their last attempt."""
    return Receiver.objects.filter(enabled=True, failing_since__isnull=False).count()


@receiver(milestone)
def _on_milestone(event: str, thread: Thread, batch_id: uuid.UUID | None, **_: Any) -> None:
    listening = Receiver.objects.filter(Q(agents=None) | Q(agents=thread.agent_id), enabled=True)
    if told := [pk for pk, events in listening.values_list("pk", "events") if event in (events or USUAL_MILESTONES)]:
        queue(told, event, thread, _described(event, thread, batch_id))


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


def receivers_with_work() -> list[uuid.UUID]:
    waiting = Receiver.objects.filter(Exists(_due().filter(receiver=OuterRef("pk"))), enabled=True)
    return list(waiting.values_list("pk", flat=True))


def claim_next(receiver_id: uuid.UUID) -> Notification | None:
    """Give the receiver's longest-due notification, leased for one attempt."""
    due = _due().filter(receiver=receiver_id, receiver__enabled=True).select_related("receiver")
    while found := due.order_by("due_at").first():
        found.claim = uuid.uuid4()
        found.attempts = found.attempts + 1
        # Of several processes that read this row, the update matches for only one.
        lease = {"claim": found.claim, "due_at": timezone.now() + _LEASE, "attempts": F("attempts") + 1}
        if _due().filter(pk=found.pk).update(**lease):
            return found
    return None


@transaction.atomic
def finish_attempt(claimed: Notification, error: str, not_before_seconds: int = 0, is_gone: bool = False) -> None:
    """Record how an attempt went, unless its claim is lost. No error means that it was delivered.

    A receiver that says it is gone is disabled, unless it has been given another URL meanwhile.
    """
    now = timezone.now()
    target = Receiver.objects.select_for_update(no_key=True).filter(pk=claimed.receiver_id).first()
    outcome: Json = {"status": NotificationStatus.FAILED if error else NotificationStatus.DELIVERED, "finished_at": now}
    if error and claimed.attempts <= len(_WAITS) and claimed.event != TEST:
        wait = max(_WAITS[claimed.attempts - 1], min(not_before_seconds, _WAITS[-1]))
        outcome = {"due_at": now + timedelta(seconds=wait)}
    held = Notification.objects.filter(pk=claimed.pk, claim=claimed.claim)
    if target and held.update(claim=None, error=error, **outcome):
        if error:
            target.failing_since = target.failing_since or now
            target.last_error = error
        else:
            target.failing_since = None
            target.last_error = ""
            target.last_delivered_at = now
        if is_gone and target.enabled and target.sealed_url == claimed.receiver.sealed_url:
            target.enabled = False
            audit.record(THE_CONSOLE, "receiver.changed", receiver=target.name, changes={"enabled": False})
        target.save(update_fields=["enabled", "failing_since", "last_error", "last_delivered_at"])


def forget_old() -> None:
    old = Notification.objects.filter(created_at__lt=timezone.now() - _KEPT)
    while Notification.objects.filter(pk__in=old.values("pk")[:1000]).delete()[0]:
        pass
