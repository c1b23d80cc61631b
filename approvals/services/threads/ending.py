"""A person ends what a thread is doing: stops its run, or gives it up altogether."""

import uuid
from dataclasses import asdict

from django.db import transaction

from approvals.core.resume import recovery
from approvals.core.runs import RunKind
from approvals.core.votes import Action, Decision
from approvals.models import ACTIVE, UNSETTLED, BatchStatus, Resolution, Run, Thread, ThreadStatus

from .. import access, audit
from ..access import Actor
from ..errors import Conflict
from ..review import batches, saying_no
from ..review.notes import checked_text
from ..runs import recording
from ..runs.claims import Claim
from ..signals import run_stopped
from . import findings, store
from .locking import lock_thread, locked_threads, saving_changes


def may_cut(actor: Actor, thread: Thread, run: Run) -> bool:
    """Only reviewers may cut a run that carries decisions, because its reply says which calls ran."""
    may_ask = actor.rights.may_ask and actor.rights.sees(thread)
    return actor.rights.reviews(thread.agent) or (may_ask and run.kind == RunKind.MESSAGE)


@transaction.atomic
def stop(*, actor: Actor, thread: Thread, run_number: int | None = None) -> Thread:
    """End the active run, or only the one with this number. What was not sent never will be.

    Stop is a no to the rest of the turn where it cannot end the run: because another of the turn's runs has followed,
    or because the actor asked for it and is no reviewer.
    """
    thread = locked_threads().get(pk=thread.pk)
    access.require_asker(actor, thread)
    run = thread.runs.filter(status__in=ACTIVE).first()
    if run is None or not thread.runs.filter(number=run_number or run.number, turn=thread.turn).exists():
        raise Conflict("not_running", "There is nothing to stop, because that run has ended.")

    if run_number not in (None, run.number) or not may_cut(actor, thread, run):
        has_asked = saying_no.has_asked(actor, thread)
        if not has_asked:
            access.require_reviewer(actor, thread)
        with saving_changes(thread):
            saying_no.say_no(actor.in_thread(thread), thread, [saying_no.ASKED_TO_STOP], withdraws=has_asked)
        return thread

    # With its claim taken away, the runner can neither send the run nor store any more of it.
    claim = Claim(run.pk, thread.pk, uuid.uuid4())
    thread.runs.filter(pk=run.pk).update(claim=claim.token, stopped_by=actor.name)
    audit.record(actor, "run.stopped", thread, run=str(run.pk), sent=run.sent_at is not None)
    recording.abort(claim, f"{actor.name} stopped it")
    transaction.on_commit(lambda: run_stopped.send_robust(Run))
    return Thread.objects.get(pk=thread.pk)


def require_as_seen(thread: Thread, run_number: int | None) -> None:
    """`run_number` is that of the last run which the actor has seen, if they said."""
    if run_number not in (None, thread.run_count):
        raise Conflict("stale_thread", "The thread has moved on since you looked. Look at it again.")


def abandon(*, actor: Actor, thread: Thread, note: str = "", run_number: int | None = None) -> Thread:
    """Close whatever is open and resolve every warning. Nothing is sent, and a call in doubt stays so.

    `run_number` is that of the last run which the actor has seen.
    """
    with lock_thread(thread.pk) as thread:
        access.require_reviewer(actor, thread)
        access.require_not_erased(thread)
        note = checked_text(note, "note", required=False)
        if thread.status == ThreadStatus.RUNNING:
            raise Conflict("thread_busy", "The agent is still working. Stop it first.")
        require_as_seen(thread, run_number)
        if batch := thread.batches.filter(status__in=UNSETTLED).first():
            if batch.status == BatchStatus.OPEN:  # no vote on it was ever sent
                batch.items.update(decision=asdict(Decision(Action.CANCEL, by=[actor.name])))
            conversation = store.load_conversation(thread)
            items = [store.core_item(item) for item in batch.items.all()]
            recovery.abandon(conversation, items, last_run=thread.run_count)
            store.save_conversation(thread, conversation)
            batches.set_status(batch, BatchStatus.CLOSED)
        if batch or thread.needs_attention:
            findings.resolve(thread.findings.open_warnings(), Resolution.ABANDONED, actor.name)
            audit.record(actor, "thread.abandoned", thread, batch=batch and str(batch.pk), note=note)
    return thread
