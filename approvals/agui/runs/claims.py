"""Giving each queued run to one runner. A claim has a token, which every write checks, and a lease that can lapse."""

import uuid
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, Q, QuerySet
from django.utils import timezone

from approvals.core.runs import QueuedBecause, RunKind
from approvals.models import ACTIVE, Agent, Run, RunStatus, Thread
from approvals.presenting import secrets
from approvals.threads.locking import lock_for_progress

from . import slots
from .slots import Owner

_AT_ONCE = 100
_FURTHEST_DUE = timedelta(seconds=60)  # No lease or retry is as long.


class ClaimLost(Exception):
    """Another runner has the run, or has ended it."""


@dataclass(frozen=True)
class Claim:
    run_id: uuid.UUID
    thread_id: uuid.UUID
    token: uuid.UUID


def claimed_runs(claims: Collection[Claim]) -> QuerySet[Run]:
    """Give the runs of those claims that are not lost."""
    run_ids = [claim.run_id for claim in claims]
    tokens = [claim.token for claim in claims]
    return Run.objects.filter(pk__in=run_ids, claim__in=tokens, status__in=ACTIVE)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def due_within(seconds: float) -> Q:
    """A time that is too far ahead counts as due too, because a clock must have gone back since it was set."""
    now = timezone.now()
    return Q(due_at__lte=now + timedelta(seconds=seconds)) | Q(due_at__gt=now + _FURTHEST_DUE)


def claim_queued(under_way: Iterable[Owner] = ()) -> dict[Claim, Owner]:
    """Claim the queued runs that get a slot beside those that this process has, and note why the others wait."""
    due = Run.objects.filter(due_within(0), status=RunStatus.QUEUED, claim=None)
    counts: Counter[Owner] = Counter()
    unexplained = set()
    groups = due.values_list("thread__agent", "thread__requester", "kind", "queued_because")
    for agent, requester, kind, reason, count, _ in sorted(
        groups.annotate(Count("pk"), Min("due_at")), key=itemgetter(5)
    ):
        owner = Owner(agent, requester, is_resume=kind != RunKind.MESSAGE)
        counts[owner] += count
        if not reason:
            unexplained.add(owner)

    shares = slots.share(settings.MAX_RUNS, under_way, counts)
    for owner in unexplained:  # This comes before claiming, so that a failure here loses no claim.
        if owner in shares.held_back and not shares.starting[owner]:
            _note_why_queued(due.filter(_of(owner), queued_because=""), shares.held_back[owner])
    claims: dict[Claim, Owner] = {}
    for owner, count in shares.starting.items():
        claims |= dict.fromkeys(_claim(due.filter(_of(owner)), count), owner)
    return claims


def _of(owner: Owner) -> Q:
    whose = Q(thread__agent=owner.agent, thread__requester=owner.requester)
    if owner.is_resume:
        return whose & ~Q(kind=RunKind.MESSAGE)
    return whose & Q(kind=RunKind.MESSAGE)


def _note_why_queued(runs: QuerySet[Run], reason: QueuedBecause) -> None:
    if threads := list(runs.values_list("thread", flat=True)[:_AT_ONCE]):
        with lock_for_progress(threads):
            Run.objects.filter(thread__in=threads, status=RunStatus.QUEUED, claim=None).update(queued_because=reason)


def claim_lapsed() -> list[Claim]:
    """Claim sent runs whose runner is gone. They are claimed only to be ended, and are never sent again."""
    return _claim(Run.objects.filter(status=RunStatus.SENT, claim=None), _AT_ONCE)


def _claim(wanted: QuerySet[Run], limit: int) -> list[Claim]:
    claims = []
    oldest = wanted.order_by("due_at").values_list("pk", "thread", "attempts", "status")[:limit]
    for run_id, thread_id, attempts, status in oldest:
        # Of several runners that read this row, the update matches for only one.
        as_read = Run.objects.filter(pk=run_id, status=status, attempts=attempts, claim=None)
        if status == RunStatus.QUEUED:
            attempts += 1
        token = uuid.uuid4()
        if as_read.update(claim=token, due_at=lease_end(), attempts=attempts, queued_because=""):
            claims.append(Claim(run_id, thread_id, token))
    return claims


def update_claimed(claims: Collection[Claim], **fields: object) -> None:
    """Write to these runs, whose threads are locked, and renew their leases. Raises `ClaimLost` if any is lost."""
    if claimed_runs(claims).update(due_at=lease_end(), **fields) < len(claims):
        raise ClaimLost


def note_error_on_agent(thread: Thread, cause: str) -> None:
    note_on_agent(thread, last_error=secrets.masks_of(thread).reported(cause), last_error_at=timezone.now())


def note_on_agent(thread: Thread, **fields: object) -> None:
    """It does nothing while the agent is locked, because whoever edits it may be waiting for this thread's lock."""
    Agent.objects.filter(pk__in=unlocked_ids(Agent.objects.filter(pk=thread.agent_id))).update(**fields)


def unlocked_ids(rows: QuerySet[Any]) -> list[Any]:
    """Lock those rows that nobody else has locked. By never waiting for one, the caller can be in no deadlock."""
    return list(rows.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
