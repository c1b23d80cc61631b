"""Saying who is on a batch. It is no lock, so the batch's version stays and any reviewer can still decide."""

from approvals import access, audit
from approvals.access import THE_CONSOLE, Actor, Rights
from approvals.common.errors import ApplicationError, Conflict
from approvals.common.signals import Milestone, milestone
from approvals.models import UNSETTLED, Agent, Batch, User
from approvals.threads.locking import lock_thread

_MOST_CANDIDATES = 50


def assign(*, actor: Actor, batch: Batch, name: str | None) -> Batch:
    """Assign the batch to the user of this name, or to nobody."""
    with lock_thread(batch.thread_id) as thread:
        access.require_reviewer(actor, thread)
        batch = thread.batches.get(pk=batch.pk)
        if name:
            user = User.objects.filter(username=User.normalize_username(name)).first()
        else:
            user = None
        if name is not None and not (user and Actor(user).rights.reviews(thread.agent)):
            raise ApplicationError("invalid", "No reviewer of this agent has that name.", "user")
        if user and batch.status not in UNSETTLED:
            raise Conflict("batch_over", f"This batch is {batch.status}, so there is nothing left to do on it.")
        _set_assignee(actor, batch, user)
    return batch


def candidates(agent: Agent) -> list[str] | None:
    """List the names of those to whom one of this agent's batches can be assigned. None if they are too many."""
    names = list(access.reviewers_of(agent).values_list("username", flat=True)[: _MOST_CANDIDATES + 1])
    if len(names) <= _MOST_CANDIDATES:
        return names
    return None


def release_from_former_reviewers() -> None:
    """Unassign former reviewers, or everyone would pass over a batch that its assignee can no longer see."""
    taken = (
        Batch.objects.filter(status__in=UNSETTLED).exclude(assignee=None).select_related("assignee", "thread__agent")
    )
    rights = Rights.of_users({batch.assignee for batch in taken if batch.assignee})
    for batch in taken:
        if batch.assignee and not rights[batch.assignee].reviews(batch.thread.agent):
            with lock_thread(batch.thread_id) as thread:
                if still := thread.batches.filter(pk=batch.pk, assignee=batch.assignee).first():
                    _set_assignee(THE_CONSOLE, still, None)


def _set_assignee(actor: Actor, batch: Batch, user: User | None) -> None:
    if batch.assignee == user:
        return
    batch.assignee = user
    batch.save(update_fields=["assignee"])
    if user:
        action = "batch.assigned"
        name = user.username
    else:
        action = "batch.unassigned"
        name = None
    audit.record(actor, action, batch.thread, batch=str(batch.pk), user=name)
    if user:
        milestone.send(Batch, event=Milestone.BATCH_ASSIGNED, thread=batch.thread, batch_id=batch.pk)
