"""Renewing the provider's word on people whose votes are waiting, because someone who has left makes no request."""

from django.conf import settings

from approvals.background import every, in_database, spawn
from approvals.services.setup import renewal


def start() -> None:
    if settings.OIDC_ISSUER:
        spawn(every(max(renewal.head_start().total_seconds() / 2, 0.25), _look))


async def _look() -> None:
    await in_database(renewal.begin_for_voters)
