"""Notes for a batch's reviewers. They never reach the agent, the requester or the audit trail."""

from collections.abc import Sequence
from typing import TypedDict

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import Conflict
from approvals.models import Batch, Note, Thread
from approvals.threads.locking import lock_thread
from approvals.threads.notes import LONGEST, checked_text

_MOST_ON_A_BATCH = 200
MOST_NOES = 20


class No(TypedDict):
    """Who said no, and their words."""

    by: str
    text: str


def add_note(*, actor: Actor, batch: Batch, text: str) -> Note:
    with lock_thread(batch.thread_id) as thread:
        access.require_reviewer(actor, thread)
        access.require_not_erased(thread)
        text = checked_text(text, "text")
        if batch.notes.filter(from_client=False).count() >= _MOST_ON_A_BATCH:
            raise Conflict("too_many_notes", f"A batch can have at most {_MOST_ON_A_BATCH} notes.")
        audit.record(actor, "batch.noted", thread, batch=str(batch.pk))  # A requester can read the trail.
        return batch.notes.create(by=actor.name, text=text)


def add_noes(actor: Actor, batch: Batch, noes: Sequence[No]) -> None:
    """Note who said no, and their words, on a batch of a locked thread. A repeat adds nothing."""
    for no in noes:
        by = no["by"]
        text = no["text"]
        is_from_client = by == batch.thread.requester.username
        earlier = list(batch.notes.filter(by=by, from_client=is_from_client).values_list("text", flat=True))
        if text not in earlier and len(earlier) < MOST_NOES:  # No client may bury the reviewers' notes.
            audit.record(actor, "batch.noted", batch.thread, batch=str(batch.pk))
            batch.notes.create(by=by, from_client=is_from_client, text=text)


def has_no(thread: Thread, by: str, text: str) -> bool:
    """Say whether these words are noted on the thread's current batch, or are waiting for its next."""
    no = no_of(by, text)
    return no in thread.pending_notes or Note.objects.filter(batch=thread.current_batch_id, **no).exists()


def no_of(by: str, text: str) -> No:
    text = text.strip()
    if len(text) > LONGEST:
        text = f"{text[: LONGEST - 1]}…"
    return No(by=by, text=text)
