"""A runner's hold on a run. Every step is conditional on its token, and a sent run is never claimed again."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import ACTIVE, Agent, Run, RunStatus, Thread
from approvals.models.prepared import prepared

from . import audit
from .access import THE_CONSOLE
from .changes import changing
from .progress import progressing

_LONGEST_WAIT_SECONDS = 15


class ClaimLost(Exception):
    """Another runner has the run, or has ended it."""


@dataclass(frozen=True)
class Claim:
    run_id: uuid.UUID
    thread_id: uuid.UUID
    token: uuid.UUID

    def update(self, **fields: object) -> None:
        """Write to the run, and renew the lease, if the claim still holds."""
        if not _held.update([self.run_id], [self.token], due_at=_lease_end(), **fields):
            raise ClaimLost


@prepared
def _held(run_ids: list[uuid.UUID], tokens: list[uuid.UUID]) -> QuerySet[Run, uuid.UUID | None]:
    return Run.objects.filter(pk__in=run_ids, claim__in=tokens, status__in=ACTIVE).values_list("claim", flat=True)


@prepared
def _unsent(run_id: uuid.UUID, token: uuid.UUID) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id, claim=token, status=RunStatus.QUEUED)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def claim_queued(limit: int) -> list[Claim]:
    return _claim(RunStatus.QUEUED, limit)


def claim_lapsed(limit: int) -> list[Claim]:
    """Sent runs whose runner is gone. These are claimed only in order to end them."""
    return _claim(RunStatus.SENT, limit)


@prepared
def _due(status: str, now: datetime) -> QuerySet[Run, tuple[uuid.UUID, uuid.UUID, int]]:
    due = Run.objects.filter(status=status, due_at__lte=now)
    return due.order_by("due_at").values_list("pk", "thread", "attempts")[:500]


@prepared
def _still_due(run_id: uuid.UUID, status: str, now: datetime) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id, status=status, due_at__lte=now)


def _claim(status: RunStatus, limit: int) -> list[Claim]:
    now, claims = timezone.now(), []
    for run_id, thread_id, attempts in _due(status.value, now)[:limit]:
        token, attempt = uuid.uuid4(), attempts + (status == RunStatus.QUEUED)
        # Of several runners that read this row, the update matches for only one.
        if _still_due.update(run_id, status.value, now, claim=token, due_at=_lease_end(), attempts=attempt):
            claims.append(Claim(run_id, thread_id, token))
    return claims


def _keys(claims: Collection[Claim]) -> tuple[list[uuid.UUID], list[uuid.UUID]]:
    return [claim.run_id for claim in claims], [claim.token for claim in claims]


def require_all(claims: Collection[Claim]) -> None:
    """Renew these, whose threads are locked."""
    if _held.update(*_keys(claims), due_at=_lease_end()) < len(claims):
        raise ClaimLost


def lapse_all() -> None:
    """For a process that knows that it is the only one, so that every claim is a dead runner's."""
    Run.objects.filter(status__in=ACTIVE).update(due_at=timezone.now())


@transaction.atomic
def renew(claims: Collection[Claim]) -> set[Claim]:
    """Returns the claims that are lost."""
    run_ids, tokens = _keys(claims)
    # A locked row is being flushed, which renews it. By never waiting for one, this can be in no deadlock.
    _held.update(_unlocked(Run.objects.filter(pk__in=run_ids, claim__in=tokens)), tokens, due_at=_lease_end())
    kept = set(_held(run_ids, tokens))
    return {claim for claim in claims if claim.token not in kept}


def _unlocked(rows: QuerySet[Any]) -> list[Any]:
    return list(rows.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))


def mark_sent(claim: Claim, run: Run) -> None:
    """Commit this before the first byte of the request's body leaves."""
    with progressing([claim.thread_id]):
        sent = {"status": RunStatus.SENT, "sent_at": timezone.now(), "due_at": _lease_end(), "error": ""}
        if not _unsent.update(claim.run_id, claim.token, **sent, agent_url=run.thread.agent.url):
            claim.update()  # lost, unless this repeats a commit that succeeded and still reported an error
        elif run.batch_id:
            data = {"batch": str(run.batch_id), "run": str(run.pk), "kind": run.kind}
            audit.record(THE_CONSOLE, "resume.sent", run.thread, **data)


def try_again_later(claim: Claim, run: Run, cause: str) -> bool:
    """After an attempt that sent nothing. False if it is time to give up, or the run is already marked as sent."""
    now = timezone.now()
    give_up_at = run.created_at + timedelta(seconds=settings.CONNECT_PATIENCE_SECONDS)
    if now >= give_up_at:
        return False
    wait = timedelta(seconds=min(0.25 * 2 ** min(run.attempts, 10), _LONGEST_WAIT_SECONDS))
    with changing(claim.thread_id) as thread:
        released = _unsent.update(
            claim.run_id, claim.token, claim=None, due_at=min(now + wait, give_up_at), error=cause
        )
        note_error(thread, cause)
    return bool(released)


def note_error(thread: Thread, cause: str) -> None:
    note_on_agent(thread, last_error=cause, last_error_at=timezone.now())


def note_on_agent(thread: Thread, **fields: object) -> None:
    """Skipped while the agent is locked: whoever edits it may be waiting for this thread's lock."""
    Agent.objects.filter(pk__in=_unlocked(Agent.objects.filter(pk=thread.agent_id))).update(**fields)
