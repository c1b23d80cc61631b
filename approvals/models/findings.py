from django.db import models
from django.utils import timezone

from approvals.core.findings import Code, Level

from .batches import Batch
from .fields import ExactJSONField, Record, StorableTextField, choices
from .runs import Run
from .threads import Thread


class Resolution(models.TextChoices):
    EVIDENCE = "evidence"
    RECOVERY = "recovery"
    ACKNOWLEDGED = "acknowledged"
    CONFIRMED = "confirmed"
    ABANDONED = "abandoned"
    SUPERSEDED = "superseded"


class FindingQuerySet(models.QuerySet["Finding"]):
    def open_warnings(self) -> "FindingQuerySet":
        """Give the findings that make a thread need attention."""
        return self.filter(level=Level.WARNING, resolved_at=None)


class Finding(Record):
    """A place where the agent's behaviour and the decisions disagree."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="findings", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="findings")
    batch = models.ForeignKey(
        Batch, models.CASCADE, null=True, related_name="findings", help_text="The one it stalled."
    )
    call_number = models.PositiveIntegerField(null=True)
    key = models.CharField(max_length=100)
    code = models.CharField(max_length=32, choices=choices(Code))
    level = models.CharField(max_length=16, choices=choices(Level))
    message = StorableTextField(help_text="Paragraphs: what happened and what it means, then what to do.")
    sequences = ExactJSONField(default=list, help_text="The events behind it.")
    times = models.PositiveIntegerField(default=1, help_text="With the warnings of its code that it superseded.")
    created_at = models.DateTimeField(default=timezone.now)
    announced = models.BooleanField(default=False, help_text="Whether attention has been called to it.")
    resolved_at = models.DateTimeField(null=True)
    resolved_by = models.CharField(max_length=150, blank=True)
    resolution = models.CharField(max_length=16, blank=True, choices=Resolution)

    objects = FindingQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["thread", "key"], name="finding_raised_once"),)

    def __str__(self) -> str:
        return self.code

    def message_for(self, *, a_reviewer: bool) -> str:
        """What a tool tried to run with may hold what the model never saw, so only reviewers are told that."""
        if self.code == Code.BLOCKED_BY_GUARD and not a_reviewer:
            return self.message.partition("\n\n")[0]
        return self.message
