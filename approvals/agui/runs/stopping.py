"""A person ends what a thread is doing: stops its run, or gives it up altogether."""

import uuid

from django.db import transaction

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import Conflict
from approvals.common.signals import run_stopped
from approvals.core.runs import RunKind
from approvals.models import ACTIVE, Run, Thread
from approvals.review import saying_no
from approvals.threads.locking import locked_threads, saving_changes

from . import recording
from .claims import Claim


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
