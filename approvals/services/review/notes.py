"""Notes for a batch's reviewers. They never reach the agent, the requester or the audit trail."""

from approvals.models import Batch, Note

from .. import access, audit
from ..access import Actor
from ..errors import ApplicationError, Conflict
from ..threads.locking import lock_thread

LONGEST = 4000
_MOST_ON_A_BATCH = 200
MOST_FROM_A_CLIENT = 20


def add_note(*, actor: Actor, batch: Batch, text: str) -> Note:
    with lock_thread(batch.thread_id) as thread:
        access.require_reviewer(actor, thread)
        access.require_not_erased(thread)
        text = checked_text(text, "text")
        if batch.notes.filter(from_client=False).count() >= _MOST_ON_A_BATCH:
            raise Conflict("too_many_notes", f"A batch can have at most {_MOST_ON_A_BATCH} notes.")
        audit.record(actor, "batch.noted", thread, batch=str(batch.pk))  # a requester can read the trail
        return batch.notes.create(by=actor.name, text=text)


def add_clients_note(actor: Actor, batch: Batch, text: str) -> None:
    """On a batch of a locked thread. A repeated request adds nothing, and no client can bury the reviewers' notes."""
    text = text.strip()
    text = text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}…"
    earlier = list(batch.notes.filter(from_client=True).values_list("text", flat=True))
    if text not in earlier and len(earlier) < MOST_FROM_A_CLIENT:
        audit.record(actor, "batch.noted", batch.thread, batch=str(batch.pk))
        batch.notes.create(by=batch.thread.requester.username, from_client=True, text=text)


def checked_text(text: str, attr: str, *, required: bool = True) -> str:
    """Of any note that a reviewer writes."""
    text = text.replace("\r\n", "\n").strip()
    if required and not text:
        raise ApplicationError("blank", "Write a note.", attr)
    if len(text) > LONGEST:
        raise ApplicationError("max_length", f"A note can have at most {LONGEST:,} characters.", attr)
    return text
