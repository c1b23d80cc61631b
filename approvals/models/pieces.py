"""The pieces that a thread's long requests and events share. `core/packing.py` says how those are cut."""

from collections.abc import Iterator, Sequence
from typing import TypeVar
from uuid import UUID

from django.db import models

from approvals.core.packing import Packed, decompress

from .threads import Thread

T = TypeVar("T")

_AT_ONCE = 900  # Some builds of SQLite take only 999 values in a statement.


class Piece(models.Model):
    id = models.BigAutoField(primary_key=True)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="pieces", db_index=False)
    number = models.PositiveIntegerField()
    digest = models.BinaryField()
    compressed = models.BinaryField()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["thread", "number"], name="piece_number_in_thread"),
            models.UniqueConstraint(fields=["thread", "digest"], name="piece_once_in_thread"),
        )

    def __str__(self) -> str:
        return f"Piece {self.number}"


def in_groups(values: Sequence[T]) -> Iterator[Sequence[T]]:
    return (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))


def unpack(thread_id: UUID, stored: bytes | memoryview) -> str | None:
    """Give the text, or None if it was pruned or erased after its row had been read."""
    packed = Packed.from_bytes(bytes(stored))
    pieces = dict[int, str]()
    for numbers in in_groups(wanted := sorted(packed.numbers)):
        rows = Piece.objects.filter(thread=thread_id, number__in=numbers).values_list("number", "compressed")
        pieces |= {number: decompress(bytes(compressed)) for number, compressed in rows}
    if len(pieces) == len(wanted):
        return packed.text(pieces)
    return None
