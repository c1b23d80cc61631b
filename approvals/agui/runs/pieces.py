"""Storing each piece of a thread's long requests and events once, so that storage grows with the conversation."""

import hashlib
from itertools import chain, count
from uuid import UUID

from django.db import transaction
from django.db.models import Max

from approvals.core.packing import WORTH_CUTTING, WORTH_PACKING, Packed, compress
from approvals.models import Piece, Thread
from approvals.models.pieces import in_groups
from approvals.threads.locking import locked_threads

_MOST_NEW_PIECES = 2000  # This bounds one text's time under the lock. The rest stay inside that text.


def pack(thread: Thread, text: str) -> bytes | None:
    """Give what to store in place of the text, or None if it is short. The caller must hold the thread's lock."""
    if len(text) < WORTH_PACKING:
        return None
    if len(text) < WORTH_CUTTING:
        return Packed.whole(text).to_bytes()
    packed = Packed.of(text)
    numbers = dict[str, int]()
    by_digest = {hashlib.sha256(piece.encode()).digest(): piece for piece in packed.texts}
    for digests in in_groups(list(by_digest)):
        known = thread.pieces.filter(digest__in=digests).values_list("digest", "number")
        numbers |= {by_digest.pop(bytes(digest)): number for digest, number in known}
    if new := list(by_digest.items())[:_MOST_NEW_PIECES]:
        last = thread.pieces.aggregate(last=Max("number", default=0))["last"]
        numbers |= zip((piece for _, piece in new), count(last + 1))
        Piece.objects.bulk_create(
            Piece(thread=thread, number=numbers[piece], digest=digest, compressed=compress(piece))
            for digest, piece in new
        )
    return packed.numbered(numbers).to_bytes()


def delete_unused(thread_id: UUID) -> None:
    """The thread's rows can be many, so only those that arrive meanwhile are read under its lock."""
    thread = Thread.objects.get(pk=thread_id)
    unused = set(thread.pieces.values_list("number", flat=True)) - _used(thread)
    with transaction.atomic():
        locked = locked_threads().get(pk=thread_id)
        unused -= _used(locked, after_run=thread.run_count, after_event=thread.sequence)
        for numbers in in_groups(sorted(unused)):
            locked.pieces.filter(number__in=numbers).delete()


def _used(thread: Thread, after_run: int = 0, after_event: int = 0) -> set[int]:
    runs = thread.runs.filter(number__gt=after_run).exclude(packed_request=None)
    events = thread.events.filter(sequence__gt=after_event).exclude(packed_data=None)
    rows = chain(runs.values_list("packed_request", flat=True), events.values_list("packed_data", flat=True))
    return {number for stored in filter(None, rows) for number in Packed.from_bytes(bytes(stored)).numbers}
