"""What a button's value says: what it is about, and how that stood when the message was drawn."""

from typing import NamedTuple
from uuid import UUID

from approvals.core.values import digest
from approvals.models import AuditEntry, Batch, SlackMessage

from .standing import Standing, warnings_of


class Choice(NamedTuple):
    message_id: UUID
    item_id: UUID
    version: str

    @classmethod
    def read(cls, value: str) -> "Choice":
        """This raises `ValueError`."""
        message_id, item_id, version = value.split()
        return cls(UUID(message_id), UUID(item_id), version)

    def __str__(self) -> str:
        return f"{self.message_id.hex} {self.item_id.hex} {self.version}"


class Submission(NamedTuple):
    message_id: UUID
    version: int
    last_entry_id: UUID  # The thread's trail had come this far.
    around_it: str  # It is a digest of its warnings, and of what was decided about its subjects elsewhere.

    @classmethod
    def of(cls, message: SlackMessage, batch: Batch, last_entry_id: UUID, standings: list[Standing]) -> "Submission":
        around_it = [warnings_of(batch), [str(each.decided_elsewhere_at) for each in standings]]
        return cls(message.pk, batch.version, last_entry_id, digest(around_it)[-12:])

    @classmethod
    def read(cls, value: str) -> "Submission":
        """This raises `ValueError`."""
        message_id, version, last_entry_id, around_it = value.split()
        return cls(UUID(message_id), int(version), UUID(last_entry_id), around_it)

    def __str__(self) -> str:
        return f"{self.message_id.hex} {self.version} {self.last_entry_id.hex} {self.around_it}"


def last_entry_of(batch: Batch) -> UUID:
    """Call this after reading the batch and before reading its votes, so that it is never newer than what is shown."""
    entries = AuditEntry.objects.filter(thread=batch.thread_id).order_by("pk")
    return entries.values_list("pk", flat=True).last() or UUID(int=0)
