"""Users, their groups and their tokens."""

from collections.abc import Sequence
from datetime import datetime

from django.contrib.auth.models import Group
from django.db import transaction

from approvals.models import Token, User

from . import access, audit
from .access import Actor
from .validation import refusing_invalid


def groups_named(names: Sequence[str], attr: str) -> list[Group]:
    with refusing_invalid(attr):
        names = [Group._meta.get_field("name").clean(name.strip(), None) for name in names]
    return [Group.objects.get_or_create(name=name)[0] for name in dict.fromkeys(names)]


@transaction.atomic
def ensure_user(*, actor: Actor, name: str, role: str, groups: Sequence[str] = ()) -> User:
    """The user of this name, created if need be, with this role and at least these groups."""
    access.require_admin(actor)
    user = User.objects.filter(username=name).first()
    before = user and (user.role, set(user.groups.all()))
    if user is None:
        user = User(username=name)
        user.set_unusable_password()
    user.role = role
    with refusing_invalid():
        user.full_clean()
    user.save()
    user.groups.add(*groups_named(groups, "groups"))
    if before != (role, joined := set(user.groups.all())):
        names = sorted(group.name for group in joined)
        audit.record(actor, "user.changed" if before else "user.created", user=name, role=role, groups=names)
    return user


@transaction.atomic
def issue_token(*, actor: Actor, user: User, name: str, expires_at: datetime | None = None) -> tuple[Token, str]:
    """The token's row, and its secret, which cannot be read again."""
    access.require_admin(actor)
    token = Token(user=user, name=name, expiry_date=expires_at)
    secret = Token.objects.assign_key(token)
    with refusing_invalid():
        token.full_clean()
    token.save()
    expiry = expires_at and expires_at.isoformat()
    audit.record(actor, "token.issued", user=user.username, token=token.prefix, name=name, expires_at=expiry)
    return token, secret


def authenticate(authorization: str) -> Actor | None:
    """Who an `Authorization` header stands for, if it holds a live token of an active user."""
    scheme, _, secret = authorization.strip().partition(" ")
    secret = secret.strip()
    if scheme.lower() != "bearer" or not (secret.isascii() and secret.isprintable()):
        return None
    token = Token.objects.get_usable_keys().select_related("user").filter(prefix=secret.partition(".")[0]).first()
    if token and token.is_valid(secret) and not token.has_expired and token.user.is_active:
        return Actor(token.user, token)
    return None
