"""The work that a process does by the clock."""

from django.conf import settings

from approvals.accounts.sign_on import renewal
from approvals.common.background import every, in_database, spawn
from approvals.direct import ending
from approvals.presenting import catching_up
from approvals.review import deadlines

_DEADLINE_SECONDS = 0.5
_CATCHING_UP_SECONDS = 0.5


def start() -> None:
    """Call this on the server's event loop."""
    spawn(every(_DEADLINE_SECONDS, _act_on_deadlines))
    spawn(every(_CATCHING_UP_SECONDS, _catch_up))
    if settings.OIDC_ISSUER:
        spawn(every(max(renewal.head_start().total_seconds() / 2, 0.25), _ask_about_voters))


async def _act_on_deadlines() -> None:
    await in_database(deadlines.act_on_those_due)
    await in_database(ending.lapse_those_due)


async def _catch_up() -> None:
    await in_database(catching_up.go_on)


async def _ask_about_voters() -> None:
    """Renew the provider's word on people whose votes are waiting, because someone who has left makes no request."""
    await in_database(renewal.begin_for_voters)
