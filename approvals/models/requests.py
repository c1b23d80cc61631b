from django.db import models

from .fields import StorableTextField
from .threads import Thread


class Request(models.Model):
    """What a program has asked for itself. Its thread has one batch and no run."""

    thread = models.OneToOneField(Thread, models.CASCADE, primary_key=True, related_name="request")
    job = StorableTextField(blank=True, db_index=True, help_text="The run of a job or coding agent that it is part of.")
    token = models.CharField(max_length=8, blank=True, help_text="The prefix of the token that asked.")
    body_digest = models.CharField(max_length=64, blank=True, help_text="A repeat of its key must have the same body.")
    stopped_at = models.DateTimeField(null=True, help_text="When a reviewer gave it up, or took its approvals back.")
    lapses_at = models.DateTimeField(null=True, db_index=True, help_text="When its next permit or receipt is overdue.")

    def __str__(self) -> str:
        return f"Request {self.pk}"
