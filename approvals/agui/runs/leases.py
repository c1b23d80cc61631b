"""Renewing a runner's leases, and ending those that their runner no longer renews."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from approvals.models import ACTIVE, Run

from .claims import Claim, claimed_runs, due_within, lease_end, unlocked_ids

# A claim's token, and the end of its lease.
Lease = tuple[UUID | None, datetime]


@transaction.atomic
def renew(claims: Collection[Claim]) -> set[Claim]:
    """Renew the leases, and return the claims that are lost. A locked row is being written, which renews it."""
    Run.objects.filter(pk__in=unlocked_ids(claimed_runs(claims))).update(due_at=lease_end())
    kept = set(claimed_runs(claims).values_list("claim", flat=True))
    return {claim for claim in claims if claim.token not in kept}


def overdue(own: Collection[Claim]) -> dict[Lease, UUID]:
    """Give other runners' leases that have less than half their time left and could be renewed now, with their runs'
    ids.
    """
    late = Run.objects.filter(due_within(settings.LEASE_SECONDS / 2), status__in=ACTIVE, claim__isnull=False)
    if not set(late.values_list("claim", flat=True)) - {claim.token for claim in own}:
        return {}
    with transaction.atomic():
        runs = Run.objects.filter(pk__in=unlocked_ids(late.exclude(claim__in=[claim.token for claim in own])))
        runs.update(due_at=F("due_at"))  # Whatever would hold up or refuse a renewal does the same to this.
        return {(token, due_at): pk for pk, token, due_at in runs.values_list("pk", "claim", "due_at")}


def lapse(run_id: UUID, lease: Lease) -> None:
    """End the lease, unless it has been renewed. The run is then free to be claimed."""
    token, due_at = lease
    Run.objects.filter(pk=run_id, status__in=ACTIVE, claim=token, due_at=due_at).update(
        claim=None, due_at=timezone.now()
    )


def lapse_all() -> None:
    """End every lease. Only for a process that knows that it is alone, so that every claim is a dead runner's."""
    Run.objects.filter(status__in=ACTIVE).update(claim=None, due_at=timezone.now())
