"""Keeping a user's account as the OpenID Connect provider describes them. Identity is the issuer and the subject."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from approvals.core.end_users import comparable
from approvals.core.values import Json, as_text, storable
from approvals.models import CONSOLE, User

from .. import access, audit
from ..access import THE_PROVIDER, Actor
from ..errors import ApplicationError, Conflict, Forbidden
from . import accounts

EVERYONE = "*"
_LONGEST_SUBJECT = 255


@dataclass(frozen=True)
class Person:
    """As a verified ID token describes them."""

    subject: str
    claims: Json
    groups: Collection[str]

    @property
    def role(self) -> str | None:
        """The first whose groups they are in, so the highest."""
        own = {*self.groups, EVERYONE}
        return next((role for role, groups in settings.OIDC_ROLE_GROUPS.items() if own & set(groups)), None)

    @property
    def name(self) -> str:
        return self.text("preferred_username") or self.text("email") or self.subject

    def text(self, claim: str, longest: int = 150) -> str:
        return storable(as_text(self.claims.get(claim))).strip()[:longest]


def sign_in(person: Person) -> User:
    """The person's account, made or brought up to date. Raises `ApplicationError` if they may not sign in."""
    _require_subject(person.subject)
    user = _follow(person)  # committed even if they are refused, so that their tokens and votes end too
    if user is None or not person.role:
        account = f"Your company knows you as {person.name}. None of your groups there gives access to this console."
        raise Forbidden("no_role", f"{account} Ask whoever manages those groups to add you to one.")
    if not user.is_active:
        raise Forbidden("disabled", "An admin has disabled your account in this console.")
    return user


@transaction.atomic
def _follow(person: Person) -> User | None:
    accounts.lock_admins()
    identity = {"issuer": settings.OIDC_ISSUER, "subject": person.subject}
    user = User.objects.select_for_update(no_key=True).filter(**identity).first()
    if user is None and not person.role:
        return None
    if user is None:
        user = User(username=_free_name(person), **identity)
        user.set_unusable_password()
    # Only what the provider took away comes back with it. An admin's word stands.
    is_allowed = user.is_active or user.disabled_by_provider
    user.role, user.is_active = person.role or user.role, is_allowed and bool(person.role)
    user.disabled_by_provider = is_allowed and not person.role
    user.first_name, user.last_name, user.email = person.text("given_name"), person.text("family_name"), ""
    with contextlib.suppress(ValidationError):
        validate_email(email := person.text("email", 254))
        user.email = email
    groups = [group for group in Group.objects.all() if group.name in person.groups]
    return accounts.save_user(actor=THE_PROVIDER, user=user, groups=groups)


def _free_name(person: Person) -> str:
    """A name that is taken, in any letter case, belongs to someone else and gets a number."""
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(person.name)).strip("-")[:140] or "user"
    taken = {CONSOLE, *map(comparable, User.objects.values_list("username", flat=True))}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if comparable(name) not in taken)


@transaction.atomic
def link(*, actor: Actor, user: User, subject: str) -> User:
    """The only way in which an existing account comes to belong to someone at the provider."""
    access.require_admin(actor)
    if not settings.OIDC_ISSUER:
        raise Conflict("no_provider", "Set CONSOLE_OIDC_ISSUER first.")
    _require_subject(subject)
    accounts.lock_admins()
    if other := User.objects.filter(issuer=settings.OIDC_ISSUER, subject=subject).exclude(pk=user.pk).first():
        raise Conflict("subject_in_use", f"That person already has the account {other.username}.")
    user.issuer, user.subject = settings.OIDC_ISSUER, subject
    user.set_unusable_password()
    user.save(update_fields=["issuer", "subject", "password"])
    audit.record(actor, "user.linked", user=user.username, issuer=user.issuer, subject=subject)
    return user


def _require_subject(subject: str) -> None:
    if not (0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
        raise ApplicationError("invalid", f"A subject is from 1 to {_LONGEST_SUBJECT} printable characters.")
