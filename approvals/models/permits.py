from django.db import models
from django.utils import timezone

from .fields import Record
from .runs import Run
from .threads import ToolCall


class Permit(Record):
    """The single use of one approval. Its receipt is kept with the call."""

    # One-to-one, so that no approval can be used twice.
    tool_call = models.OneToOneField(ToolCall, models.CASCADE, related_name="permit")
    run = models.ForeignKey(
        Run, models.CASCADE, null=True, related_name="permits", help_text="The run in which the tool started, if any."
    )
    attempt = models.CharField(max_length=200, help_text="The guard's own name for its request, to know a repeat by.")
    voided = models.BooleanField(default=False, help_text="The guard stopped waiting, and did not start the tool.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Permit {self.pk}"
