import json
from functools import cached_property
from typing import Any, ClassVar

from django.db import models
from django.utils import timezone

from approvals.core.runs import Protocol, QueuedBecause, RunKind, Stall

from .fields import ExactJSONField, Record, StorableTextField, choices
from .pieces import unpack
from .threads import Thread


class RunStatus(models.TextChoices):
    QUEUED = "queued"
    SENT = "sent"
    FINISHED = "finished"
    PAUSED = "paused"
    CANCELLED = "cancelled"
    FAILED = "failed"
    CUT = "cut"
    UNDELIVERED = "undelivered"


ACTIVE = (RunStatus.QUEUED, RunStatus.SENT)


def request_fields(*path: str) -> list[str]:
    """Give the fields that hold a run's request. They can hold the whole history, so most queries defer them."""
    return ["__".join([*path, name]) for name in ("plain_request", "packed_request")]


class RunManager(models.Manager["Run"]):
    def get_queryset(self) -> models.QuerySet["Run"]:
        return super().get_queryset().defer(*request_fields())


class Run(Record):
    """One POST to the agent. The queued ones are the runners' queue. Its id is the AG-UI run id."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="runs", db_index=False)
    number = models.PositiveIntegerField()
    turn = models.PositiveIntegerField()
    kind = models.CharField(max_length=20, choices=choices(RunKind))
    protocol = models.CharField(max_length=16, choices=choices(Protocol), default=Protocol.AG_UI.value)
    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.QUEUED)
    batch = models.ForeignKey("Batch", models.CASCADE, null=True, related_name="deliveries")
    item_ids = ExactJSONField(default=list, help_text="The items that it answers, or asks for again.")
    stall = models.CharField(max_length=16, blank=True, choices=choices(Stall), help_text="What it recovers from.")
    plain_request = ExactJSONField(null=True)
    packed_request = models.BinaryField(null=True, help_text="A long one is stored here instead, in pieces.")
    agent_url = models.CharField(max_length=2000, blank=True, help_text="Where it was sent.")
    error = StorableTextField(blank=True)
    stopped_by = models.CharField(max_length=150, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    grant_hash = models.CharField(max_length=64, null=True, blank=True, unique=True, editable=False)
    grant_ended = models.BooleanField(default=False, help_text="Set just before it ends, if it has guarded tools.")
    guarded_tools = ExactJSONField(default=list, help_text="Those that its response named.")
    voided_attempts = ExactJSONField(null=True, help_text="The guard stopped waiting for these, so none gets a permit.")

    attempts = models.PositiveIntegerField(default=0)
    queued_because = models.CharField(max_length=16, blank=True, choices=choices(QueuedBecause))
    claim = models.UUIDField(null=True)
    due_at = models.DateTimeField(default=timezone.now, help_text="When its lease lapses, or its next attempt is due.")

    objects: ClassVar[RunManager] = RunManager()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["thread", "number"], name="run_number_in_thread"),
            models.UniqueConstraint(fields=["thread"], condition=models.Q(status__in=ACTIVE), name="one_active_run"),
            models.UniqueConstraint(fields=["batch"], condition=models.Q(kind="resume"), name="one_resume_per_batch"),
            models.CheckConstraint(
                condition=~models.Q(status=RunStatus.QUEUED) | models.Q(sent_at=None), name="sent_run_is_never_queued"
            ),
        )
        indexes = (models.Index(fields=["status", "due_at"]),)

    def __str__(self) -> str:
        return f"Run {self.number} ({self.kind})"

    @cached_property
    def request(self) -> Any:
        """It is None once it has been pruned."""
        if self.packed_request is None:
            return self.plain_request
        return json.loads(unpack(self.thread_id, self.packed_request) or "null")


class Event(models.Model):
    """One frame of a run, as received. Current state never needs it again."""

    id = models.BigAutoField(primary_key=True)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="events", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="events")
    sequence = models.PositiveBigIntegerField()
    plain_data = StorableTextField()
    packed_data = models.BinaryField(null=True, help_text="A long frame is stored here instead, in pieces.")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["thread", "sequence"], name="event_sequence_in_thread"),)

    def __str__(self) -> str:
        return f"Event {self.sequence}"

    @cached_property
    def data(self) -> str:
        if self.packed_data is None:
            return self.plain_data
        return unpack(self.thread_id, self.packed_data) or ""
