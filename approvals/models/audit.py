from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from django.db import IntegrityError, models
from django.utils import timezone

from approvals.core import end_users
from approvals.core.values import Json

from .fields import ExactJSONField, Record
from .threads import Thread

APPEND_ONLY = "The audit trail is append-only."


class ActorKind(models.TextChoices):
    PERSON = "person"
    TOKEN = "token"
    CONSOLE = "console"
    RULE = "rule"


class AppendOnlyQuerySet(models.QuerySet["AuditEntry"]):
    def update(self, **_: Any) -> NoReturn:
        raise IntegrityError(APPEND_ONLY)

    def delete(self) -> NoReturn:
        raise IntegrityError(APPEND_ONLY)

    def erase(self, what_stays: Callable[[Json], Json]) -> None:
        """Make the one change that the triggers allow: to the data of an entry about a thread, and marked with its
        time.
        """
        for pk, data in list(self.values_list("pk", "data")):
            if (left := what_stays(data)) != data:
                models.QuerySet.update(self.filter(pk=pk), data=left, erased_at=timezone.now())


class AuditEntry(Record):
    """Names are stored as they were at the time. The triggers in `append_only` refuse changes made in SQL."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=150)
    actor_kind = models.CharField(max_length=16, choices=ActorKind)
    token = models.CharField(max_length=8, blank=True, help_text="The prefix of the token that was used.")
    action = models.CharField(max_length=40)
    agent = models.CharField(max_length=50, blank=True, help_text="The slug of the agent that it concerns.")
    rule = models.CharField(max_length=60, blank=True, help_text="The rule of the item that it concerns.")
    thread = models.ForeignKey(Thread, models.PROTECT, null=True, related_name="audit_entries")
    data = ExactJSONField(default=dict)
    erased_at = models.DateTimeField(null=True, help_text="When content was erased from its data.")

    objects: ClassVar[models.Manager["AuditEntry"]] = AppendOnlyQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "audit entries"
        indexes = tuple(models.Index(fields=[name, "id"]) for name in ("actor", "action", "agent", "rule"))

    def __str__(self) -> str:
        return f"{self.actor}: {self.action}"

    @property
    def actor_name(self) -> str:
        return end_users.shown_name(self.data.get("on_behalf_of"), self.actor)

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise IntegrityError(APPEND_ONLY)
        super().save(*args, **kwargs)

    def delete(self, *_: Any, **__: Any) -> NoReturn:
        raise IntegrityError(APPEND_ONLY)
