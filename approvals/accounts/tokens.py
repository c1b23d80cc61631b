"""Issuing, revoking and checking bearer tokens."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import ApplicationError, as_application_error
from approvals.models import Token, User

from .sign_on import renewal

ADVICE = (
    "Send `Authorization: Bearer TOKEN` with a token that is still valid. "
    "If its user is from single sign-on, they may have to sign in again."
)


@transaction.atomic
def issue_token(*, actor: Actor, user: User, name: str, expires_at: datetime | None = None) -> tuple[Token, str]:
    """Give the token's row, and its secret, which cannot be read again."""
    access.require_admin(actor)
    if expires_at and expires_at <= timezone.now():
        raise ApplicationError("invalid", "This time has already passed.", "expires_at")
    token = Token(user=user, name=name, expiry_date=expires_at)
    secret = Token.objects.assign_key(token)
    with as_application_error():
        token.full_clean()
    token.save()
    expiry = expires_at and expires_at.isoformat()
    audit.record(actor, "token.issued", user=user.username, token=token.prefix, name=name, expires_at=expiry)
    return token, secret


@transaction.atomic
def revoke_token(*, actor: Actor, token: Token) -> Token:
    """This cannot be undone. Votes belong to the user, so those cast with the token still count."""
    access.require_admin(actor)
    if Token.objects.filter(pk=token.pk, revoked=False).update(revoked=True):
        audit.record(actor, "token.revoked", user=token.user.username, token=token.prefix, name=token.name)
    token.revoked = True
    return token


def authenticate(authorization: str) -> Actor | None:
    """Say who an `Authorization` header stands for, if it holds a usable token. Call it outside any transaction."""
    scheme, _, secret = authorization.strip().partition(" ")
    secret = secret.strip()
    if scheme.lower() != "bearer" or not (secret.isascii() and secret.isprintable()):
        return None
    try:
        token = Token.objects.select_related("user").get(prefix=secret.partition(".")[0])
    except Token.DoesNotExist:
        return None
    if not (token.is_usable and token.is_valid(secret)):
        return None
    user = renewal.confirm(token.user)
    if user is None:
        return None
    token.user = user
    return Actor(user, token)
