"""Linking Slack accounts to users. Names and addresses are never matched, since anyone can choose theirs in Slack."""

import hashlib
import re
import unicodedata
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import get_random_string

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import ApplicationError, Conflict, Forbidden
from approvals.models import SlackAccount, SlackCode, User

from .sign_on import renewal

VIA = "slack"
CODE_MINUTES = 10
_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # None of these is easily taken for another.


def issue_code(*, actor: Actor) -> str:
    """Give a code that links whoever enters it in Slack to this person. It replaces their last one."""
    code = "-".join(get_random_string(4, _LETTERS) for _ in range(3))
    expires_at = timezone.now() + timedelta(minutes=CODE_MINUTES)
    SlackCode.objects.update_or_create(user=actor.person, defaults={"digest": _digest(code), "expires_at": expires_at})
    return code


def is_usable(*, actor: Actor, code: str) -> bool:
    return _usable(code).filter(user=actor.person).exists()


def _usable(code: str) -> QuerySet[SlackCode]:
    return SlackCode.objects.filter(digest=_digest(code), expires_at__gt=timezone.now(), user__is_active=True)


def _digest(code: str) -> str:
    letters = re.sub("[^A-Z0-9]", "", unicodedata.normalize("NFKC", code).upper())
    return hashlib.sha256(letters.encode()).hexdigest()


@transaction.atomic
def redeem_code(code: str, team_id: str, member_id: str) -> User:
    found = _usable(code).select_for_update(of=["self"]).first()
    if found is None:
        raise Forbidden("code_invalid", "That code is wrong, used, expired or replaced by a newer one. Get a new one.")
    user = found.user
    found.delete()
    _link(Actor(user, via=VIA), user, team_id, member_id)
    return user


@transaction.atomic
def link(*, actor: Actor, user: User, team_id: str, member_id: str) -> None:
    access.require_admin(actor)
    for what, given in (("team", team_id), ("user", member_id)):
        if not re.fullmatch("[A-Z0-9]{1,40}", given):
            detail = f"A Slack {what} id is capital letters and digits, as in {what[0].upper()}0123ABC, and no name."
            raise ApplicationError("invalid", detail)
    _link(actor, user, team_id, member_id)


def _link(actor: Actor, user: User, team_id: str, member_id: str) -> None:
    account, is_new = SlackAccount.objects.get_or_create(team_id=team_id, member_id=member_id, defaults={"user": user})
    if account.user != user:
        raise Conflict("already_linked", f"This Slack account is linked to {account.user.username}. Unlink it first.")
    if is_new:
        audit.record(actor, "user.slack_linked", user=user.username, team=team_id, member=member_id)


@transaction.atomic
def unlink(*, actor: Actor, user: User, team_id: str, member_id: str) -> bool:
    """Say whether there was such a link. Votes that were cast in Slack still count."""
    if actor.user != user:
        access.require_admin(actor)
    was_linked, _ = user.slack_accounts.filter(team_id=team_id, member_id=member_id).delete()
    if was_linked:
        audit.record(actor, "user.slack_unlinked", user=user.username, team=team_id, member=member_id)
    return bool(was_linked)


def actor_for(team_id: str, member_id: str) -> Actor | None:
    """Say who a Slack account is, or None if it is not linked. Call it outside any transaction."""
    account = SlackAccount.objects.filter(team_id=team_id, member_id=member_id).select_related("user").first()
    if account is None:
        return None
    if not (account.user.is_active and (user := renewal.confirm(account.user))):
        raise Forbidden(
            "permission_denied", "Your account in the console is disabled, or you must sign in there again."
        )
    return Actor(user, via=VIA)
