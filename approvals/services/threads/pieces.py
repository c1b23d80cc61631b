"""Storing each piece of a thread's long requests and events once, so that storage grows with the conversation."""

import hashlib
from itertools import chain, count
from uuid import UUID

from django.db import transaction
from django.db.models import Max

from approvals.core.packing import WORTH_CUTTING, WORTH_PACKING, Packed, compress
from approvals.models import Piece, Thread
from approvals.models.pieces import in_groups

from .locking import locked_threads

_MOST_NEW_PIECES = 2000  # for one text, which bounds the time under the lock; the rest stay inside that text


def pack(thread: Thread, text: str) -> bytes | None:
    """What to store in place of the text, or None if it is short. The thread is locked."""
    if len(text) < WORTH_PACKING:
        return None
    if len(text) < WORTH_CUTTING:
        return Packed.whole(text).to_bytes()
    packed, numbers = Packed.of(text), dict[str, int]()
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


@transaction.atomic
def delete_unused(thread_id: UUID) -> None:
    """Under the thread's lock, because a new request may be about to use a piece that nothing else does."""
    thread = locked_threads().get(pk=thread_id)
    requests = thread.runs.exclude(packed_request=None).values_list("packed_request", flat=True)
    events = thread.events.exclude(packed_data=None).values_list("packed_data", flat=True)
    unused = set(thread.pieces.values_list("number", flat=True))
    for stored in filter(None, chain(requests, events)):
        unused -= Packed.from_bytes(bytes(stored)).numbers
    for numbers in in_groups(sorted(unused)):
        thread.pieces.filter(number__in=numbers).delete()
