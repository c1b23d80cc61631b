"""Giving each queued run to one runner. A claim has a token, which every write checks, and a lease that can lapse."""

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


class ClaimLost(Exception):
    """Another runner has the run, or has ended it."""


@dataclass(frozen=True)
class Claim:
    run_id: uuid.UUID
    thread_id: uuid.UUID
    token: uuid.UUID


def claimed_runs(claims: Collection[Claim]) -> QuerySet[Run]:
    """The runs of those claims that are not lost."""
    run_ids, tokens = [claim.run_id for claim in claims], [claim.token for claim in claims]
    return Run.objects.filter(pk__in=run_ids, claim__in=tokens, status__in=ACTIVE)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def claim_queued(limit: int) -> list[Claim]:
    return _claim(RunStatus.QUEUED, limit)


def claim_lapsed(limit: int) -> list[Claim]:
    """Claim sent runs whose runner is gone. They are claimed only to be ended, and are never sent again."""
    return _claim(RunStatus.SENT, limit)


def _claim(status: RunStatus, limit: int) -> list[Claim]:
    due, claims = Run.objects.filter(status=status, due_at__lte=timezone.now()), []
    for run_id, thread_id, attempts in due.order_by("due_at").values_list("pk", "thread", "attempts")[:limit]:
        token, attempt = uuid.uuid4(), attempts + (status == RunStatus.QUEUED)
        # Of several runners that read this row, the update matches for only one.
        if due.filter(pk=run_id).update(claim=token, due_at=lease_end(), attempts=attempt):
            claims.append(Claim(run_id, thread_id, token))
    return claims


def update_claimed(claims: Collection[Claim], **fields: object) -> None:
    """Write to these runs, whose threads are locked, and renew their leases. Raises `ClaimLost` if any is lost."""
    if claimed_runs(claims).update(due_at=lease_end(), **fields) < len(claims):
        raise ClaimLost


@transaction.atomic
def renew(claims: Collection[Claim]) -> set[Claim]:
    """Renew the leases, and return the claims that are lost."""
    # A locked row is being written, which renews it. By never waiting for one, this can be in no deadlock.
    Run.objects.filter(pk__in=_unlocked_ids(claimed_runs(claims))).update(due_at=lease_end())
    kept = set(claimed_runs(claims).values_list("claim", flat=True))
    return {claim for claim in claims if claim.token not in kept}


def lapse_all() -> None:
    """End every lease. Only for a process that knows that it is alone, so that every claim is a dead runner's."""
    Run.objects.filter(status__in=ACTIVE).update(due_at=timezone.now())


def note_error_on_agent(thread: Thread, cause: str) -> None:
    note_on_agent(thread, last_error=cause, last_error_at=timezone.now())


def note_on_agent(thread: Thread, **fields: object) -> None:
    """This is skipped while the agent is locked, because whoever edits it may be waiting for this thread's lock."""
    Agent.objects.filter(pk__in=_unlocked_ids(Agent.objects.filter(pk=thread.agent_id))).update(**fields)


def _unlocked_ids(rows: QuerySet[Any]) -> list[Any]:
    return list(rows.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
