from django.db import models
from django.utils import timezone

from .fields import ExactJSONField, Record
from .threads import Thread


class ActorKind(models.TextChoices):
    PERSON = "person"
    TOKEN = "token"
    CONSOLE = "console"


class AuditEntry(Record):
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150)
    actor_kind = models.CharField(max_length=16, choices=ActorKind)
    token = models.CharField(max_length=8, blank=True, help_text="The prefix of the token that was used.")
    action = models.CharField(max_length=40)
    thread = models.ForeignKey(Thread, models.PROTECT, null=True, related_name="audit_entries")
    data = ExactJSONField(default=dict)

    class Meta:
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.actor}: {self.action}"
