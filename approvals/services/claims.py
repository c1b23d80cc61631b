"""A runner's hold on a run. Every step is conditional on its token, and a sent run is never claimed again."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from approvals.models import ACTIVE, Agent, Run, RunStatus, Thread

from . import audit
from .access import THE_CONSOLE
from .changes import changing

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
        held = Run.objects.filter(pk=self.run_id, claim=self.token, status__in=ACTIVE)
        if not held.update(**{"due_at": _lease_end(), **fields}):
            raise ClaimLost


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def claim_queued(limit: int) -> list[Claim]:
    return _claim(Run.objects.filter(status=RunStatus.QUEUED), limit, attempts=F("attempts") + 1)


def claim_lapsed(limit: int) -> list[Claim]:
    """Sent runs whose runner is gone. These are claimed only in order to end them."""
    return _claim(Run.objects.filter(status=RunStatus.SENT), limit)


def _claim(runs: QuerySet[Run], limit: int, **fields: object) -> list[Claim]:
    due, claims = runs.filter(due_at__lte=timezone.now()), []
    for run_id, thread_id in due.order_by("due_at").values_list("pk", "thread")[:limit]:
        # Of several runners that read this row, the update matches for only one.
        if due.filter(pk=run_id).update(claim=(token := uuid.uuid4()), due_at=_lease_end(), **fields):
            claims.append(Claim(run_id, thread_id, token))
    return claims


def renew(claims: Collection[Claim]) -> set[Claim]:
    """Returns the claims that are lost."""
    lost = set()
    with transaction.atomic():
        for claim in sorted(claims, key=lambda claim: claim.run_id):
            try:
                claim.update()
            except ClaimLost:
                lost.add(claim)
    return lost


def mark_sent(claim: Claim, run: Run) -> None:
    """Commit this before the first byte of the request leaves."""
    with changing(claim.thread_id, streaming=True) as thread:
        claim.update(status=RunStatus.SENT, sent_at=timezone.now(), error="")
        if run.batch_id:
            audit.record(THE_CONSOLE, "resume.sent", thread, batch=str(run.batch_id), run=str(run.pk), kind=run.kind)


def try_again_later(claim: Claim, run: Run, cause: str) -> bool:
    """After a failure to connect, which sent nothing. False if it is time to give up."""
    now = timezone.now()
    give_up_at = run.created_at + timedelta(seconds=settings.CONNECT_PATIENCE_SECONDS)
    if now >= give_up_at:
        return False
    wait = timedelta(seconds=min(0.25 * 2 ** min(run.attempts, 10), _LONGEST_WAIT_SECONDS))
    with changing(claim.thread_id) as thread:
        claim.update(claim=None, due_at=min(now + wait, give_up_at), error=cause)
        note_error(thread, cause)
    return True


def note_error(thread: Thread, cause: str) -> None:
    Agent.objects.filter(pk=thread.agent_id).update(last_error=cause, last_error_at=timezone.now())
