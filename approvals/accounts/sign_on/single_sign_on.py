"""Keeping a user's account as the OpenID Connect provider describes them. Identity is the issuer and the subject."""

import contextlib
import re
from itertools import count

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import access, audit
from approvals.access import THE_PROVIDER, Actor
from approvals.common.errors import ApplicationError, Conflict, Forbidden
from approvals.core.end_users import comparable
from approvals.models import CONSOLE, SignOn, User, encryption

from .. import users
from . import refusals
from .claims import Person, spelled_alike

_LONGEST_SUBJECT = 255


def sign_in(person: Person, refresh_token: str) -> User:
    """Return the person's account, made or brought up to date. Raises `ApplicationError` if they may not sign in."""
    try:
        _require_subject(person.subject)
        # It is committed even if they are refused, so that their tokens and votes stop.
        user = _store(person, refresh_token)
        if refusal := person.refusal():
            raise refusal
        if user is None or not user.is_active:
            raise Forbidden("disabled", "An admin has disabled your account in this console.")
    except ApplicationError as error:
        refusals.record(error.code, person.summary())
        raise
    return user


@transaction.atomic
def _store(person: Person, refresh_token: str) -> User | None:
    users.lock_admins()
    if person.is_undecidable:
        _keep_refresh_token(person, refresh_token)
        return None
    user = _known_users().filter(subject=person.subject).first() or _take_linked_account(person)
    if user is None and person.role:
        user = _create(person)
    if user is None:
        return None
    _keep_refresh_token(person, refresh_token)
    sign_on = lock(user)
    sign_on.object_id = person.object_id
    sign_on.awaits_first_sign_in = False
    _copy_details(person, sign_on.user)
    follow(sign_on, person)
    return sign_on.user


def _known_users() -> QuerySet[User]:
    return User.objects.filter(issuer=settings.OIDC_ISSUER)


def _keep_refresh_token(person: Person, refresh_token: str) -> None:
    """A new token may have ended the stored one. If none came, the stored one still holds."""
    if refresh_token:
        theirs = SignOn.objects.filter(user__in=_known_users().filter(subject=person.subject))
        theirs.update(sealed_refresh_token=encryption.encrypt(refresh_token))


def _take_linked_account(person: Person) -> User | None:
    """Find the account that was linked by Entra's Object ID, and give it the subject that is now known."""
    if not person.object_id:
        return None
    user = _known_users().filter(subject__iexact=person.object_id, sign_on__awaits_first_sign_in=True).first()
    if user:
        _set_identity(THE_PROVIDER, user, person.subject)
    return user


def _create(person: Person) -> User:
    user = User(username=_free_name(person), issuer=settings.OIDC_ISSUER, subject=person.subject, role=person.role)
    user.set_unusable_password()
    users.save_user(actor=THE_PROVIDER, user=user, groups=_groups_of(person))
    SignOn.objects.create(user=user)
    return user


def _free_name(person: Person) -> str:
    """A name that is taken, in any letter case, belongs to someone else and gets a number."""
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(person.name)).strip("-")[:140] or "user"
    taken = {CONSOLE, *map(comparable, User.objects.values_list("username", flat=True))}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if comparable(name) not in taken)


def _copy_details(person: Person, user: User) -> None:
    user.first_name = person.text("given_name")
    user.last_name = person.text("family_name")
    user.email = ""
    with contextlib.suppress(ValidationError):
        validate_email(email := person.text("email", 254))
        user.email = email


def _groups_of(person: Person) -> list[Group]:
    names = person.groups
    return [group for group in Group.objects.all() if spelled_alike(group.name) in names]


def lock(user: User) -> SignOn:
    """Read the user's sign-on afresh, with its `user`. Both stay locked until the transaction ends."""
    users.lock_admins()
    user = User.objects.select_for_update(no_key=True).get(pk=user.pk)
    sign_on, _ = SignOn.objects.select_for_update(no_key=True).get_or_create(user=user)
    sign_on.user = user
    return sign_on


def follow(sign_on: SignOn, person: Person) -> None:
    """Give a locked account the role and groups that the provider's answer calls for, or disable it."""
    user = sign_on.user
    role = person.role
    # Providers leave the claim out for someone who has lost their last group, so that takes back what the groups gave.
    follows_groups = person.has_groups_claim or sign_on.sent_groups
    groups = None
    if follows_groups:
        groups = _groups_of(person)
    if refusal := person.refusal():
        shut_out(sign_on, refusal.code, groups)
        return
    was_given_by_hand = user.role != sign_on.given_role
    if follows_groups or not was_given_by_hand:
        user.role = role
    # Only what the provider took away comes back with it. An admin's word stands.
    user.is_active = user.is_active or user.disabled_by_provider
    user.disabled_by_provider = False
    users.save_user(actor=THE_PROVIDER, user=user, groups=groups)
    sign_on.given_role = role
    sign_on.sent_groups = person.has_groups_claim
    sign_on.answered_at = timezone.now()
    sign_on.problem = ""
    sign_on.asking_since = sign_on.retry_at = None
    sign_on.save()


def shut_out(sign_on: SignOn, code: str, groups: list[Group] | None = None) -> None:
    """Disable a locked account until its person signs in again. The code is one of `sign_on_refusals.CAUSES`."""
    user = sign_on.user
    user.disabled_by_provider = user.is_active or user.disabled_by_provider
    user.is_active = False
    users.save_user(actor=THE_PROVIDER, user=user, groups=groups)
    sign_on.sealed_refresh_token = ""
    sign_on.problem = refusals.CAUSES[code]
    sign_on.answered_at = sign_on.asking_since = sign_on.retry_at = None
    sign_on.save()


@transaction.atomic
def link(*, actor: Actor, user: User, subject: str) -> User:
    """Make an existing account that of someone at the provider, who is named by their subject or Object ID.

    The link counts as the provider's answer, so the account's tokens go on for `SIGN_ON_HOURS`.
    """
    access.require_admin(actor)
    if not settings.OIDC_ISSUER:
        raise Conflict("no_provider", "Set CONSOLE_OIDC_ISSUER first.")
    _require_subject(subject)
    users.lock_admins()
    theirs = _known_users().filter(Q(subject=subject) | Q(sign_on__object_id=subject.lower()))
    if theirs.filter(pk=user.pk).exists():
        return user
    for other in theirs:
        _release(actor, other)
    _set_identity(actor, user, subject)
    SignOn(user=user, awaits_first_sign_in=True, answered_at=timezone.now()).save()
    return user


def _release(actor: Actor, user: User) -> None:
    """Part a second account from its person. Only an account that an admin has disabled gives way."""
    if user.is_active or user.disabled_by_provider:
        advice = "To link this one in its place, first save that one as disabled in Django admin."
        raise Conflict("subject_in_use", f"That person already has the account {user.username}. {advice}")
    audit.record(actor, "user.unlinked", user=user.username, issuer=user.issuer, subject=user.subject)
    user.issuer = user.subject = ""
    user.save(update_fields=["issuer", "subject"])
    SignOn.objects.filter(user=user).delete()


def _set_identity(actor: Actor, user: User, subject: str) -> None:
    user.issuer = settings.OIDC_ISSUER
    user.subject = subject
    user.set_unusable_password()
    user.save(update_fields=["issuer", "subject", "password"])
    audit.record(actor, "user.linked", user=user.username, issuer=user.issuer, subject=subject)


def _require_subject(subject: str) -> None:
    if not (0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
        raise ApplicationError("invalid", f"A subject is from 1 to {_LONGEST_SUBJECT} printable characters.")
