"""Telling admins whom single sign-on has refused, and what the provider sent."""

import logging
from datetime import timedelta

from django.utils import timezone

from approvals import audit
from approvals.access import THE_PROVIDER
from approvals.core.values import Json, dumps
from approvals.models import AuditEntry

logger = logging.getLogger(__name__)

CAUSES = {
    "wrong_domain": "they have no verified address in CONSOLE_OIDC_DOMAINS",
    "too_many_groups": "they are in too many groups for the provider to list",
    "no_role": "none of their groups gives a role",
    "disabled": "an admin has disabled them",
    "invalid": "what the provider sent cannot be stored",
    "not_renewed": "the provider would not renew their sign-in",
}
_ACTION = "sign_on.refused"
_MOST_IN_AN_HOUR = 100


def record(code: str, sent: Json) -> None:
    """Log a refusal, and put it on the trail. Strangers can cause these, so the trail skips repeats and floods."""
    cause = CAUSES.get(code, CAUSES["invalid"])
    logger.warning("Single sign-on refused someone, because %s. The provider sent %s", cause, dumps(sent))
    entry = audit.entry(THE_PROVIDER, _ACTION, code=code, cause=cause, **sent)
    recent = AuditEntry.objects.filter(action=_ACTION, at__gt=timezone.now() - timedelta(hours=1))
    earlier = list(recent.values_list("data", flat=True)[:_MOST_IN_AN_HOUR])
    if len(earlier) < _MOST_IN_AN_HOUR and entry.data not in earlier:
        entry.save()
