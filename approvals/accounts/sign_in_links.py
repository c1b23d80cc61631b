"""Letting an admin back in when passwords are off and the provider will not do."""

from datetime import timedelta

from django.core import signing
from django.db import transaction
from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import Conflict, Forbidden
from approvals.models import Role, User

from . import users

MINUTES = 10
_SALT = "approvals.sign_in_link"


@transaction.atomic
def issue(*, actor: Actor, user: User) -> str:
    access.require_admin(actor)
    if not (user.is_active and user.role == Role.ADMIN):
        advice = "To make a new one, run: approval-console token NEW_NAME --role admin"
        raise Conflict("not_an_admin", f"{user.username} is not an active admin. {advice}")
    audit.record(actor, "user.sign_in_link_issued", user=user.username)
    return signing.dumps([user.pk, str(user.last_login)], salt=_SALT)


def holder(secret: str) -> User:
    """Say whom the link signs in. Any sign-in of theirs since it was issued has used it up."""
    try:
        pk, last_login = signing.loads(secret, salt=_SALT, max_age=timedelta(minutes=MINUTES))
    except signing.BadSignature:
        pk = last_login = None
    user = User.objects.filter(pk=pk, role=Role.ADMIN, is_active=True).first()
    if user is None or str(user.last_login) != last_login:
        raise Forbidden("link_invalid", "This link has been used, has expired, or is not whole. Ask for a new one.")
    return user


@transaction.atomic
def redeem(secret: str) -> User:
    users.lock_admins()
    user = holder(secret)
    user.last_login = timezone.now()
    user.save(update_fields=["last_login"])
    audit.record(Actor(user), "user.signed_in_by_link", user=user.username)
    return user
