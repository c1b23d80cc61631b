"""Users and their groups."""

from collections.abc import Iterable, Sequence
from typing import Any

from axes.models import AccessAttempt
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.db import transaction
from django.dispatch import receiver

from approvals import access, audit
from approvals.access import THE_COMMAND_LINE, THE_PROVIDER, Actor
from approvals.common.errors import ApplicationError, Conflict, as_application_error
from approvals.core.values import Json
from approvals.models import Agent, AuditEntry, RequesterGroup, ReviewerGroup, Role, User
from approvals.models.accounts import superuser_created
from approvals.models.agents import validate_length


def lock_admins() -> list[User]:
    """Give the active admins, who stay so until the transaction ends.

    Every change to users or groups takes this lock before any other, so such changes happen one at a time.
    """
    return list(User.objects.select_for_update(no_key=True).filter(role=Role.ADMIN, is_active=True).order_by("pk"))


def _refuse_if_last_admin(user: User, admins: list[User]) -> None:
    if admins == [user]:
        raise Conflict(
            "last_admin",
            f"{user.username} is the last active admin, and must stay one. Make someone else an admin first, "
            "in Django admin or with: approval-console token OTHER_NAME --role admin",
        )


@transaction.atomic
def save_user(*, actor: Actor, user: User, groups: Iterable[Group] | None = None) -> User:
    """Store a new user, or one who was read under their row's lock. Their groups stay as they are unless given."""
    access.require_admin(actor)
    admins = lock_admins()
    stored = User.objects.select_for_update(no_key=True).filter(pk=user.pk).first()
    if stored:
        before = _described(stored)
    else:
        before = {}
    if stored and stored.username != user.username:
        raise ApplicationError(
            "read_only", "A user's name cannot change, because the audit trail knows them by it.", "username"
        )
    if not (user.is_active and user.role == Role.ADMIN):
        if user == actor.user:
            raise ApplicationError(
                "own_rights", "Ask another admin to take away your own rights, so that one always remains."
            )
        if actor != THE_PROVIDER:  # Whoever it has removed must go, and a command can make a new admin.
            _refuse_if_last_admin(user, admins)
    # Once an admin has saved a disabled user, only an admin enables them again.
    user.disabled_by_provider &= actor == THE_PROVIDER
    with as_application_error():
        user.full_clean()
    user.save()
    if groups is not None:
        user.groups.set(groups)
    after = _described(user)
    if after != before:
        if stored:
            action = "user.changed"
        else:
            action = "user.created"
        audit.record(actor, action, user=user.username, **after, before=audit.differences(after, before) or None)
    return user


@transaction.atomic
def save_password(*, actor: Actor, user: User) -> None:
    """Store the password that was set on the user. Whoever knows it can vote as them, so it is audited."""
    access.require_admin(actor)
    if user.subject:
        raise has_no_password(user)
    user.save(update_fields=["password"])
    audit.record(actor, "user.password_set", user=user.username, usable=user.has_usable_password())
    unlock(actor=actor, name=user.username)


def has_no_password(user: User) -> Conflict:
    """With one, they could go on signing in after the provider had stopped letting them."""
    return Conflict("single_sign_on", f"{user.username} signs in at the company's provider, and has no password here.")


def change_own_password(*, actor: Actor, password: str) -> None:
    """Write the password and no other field, unless an admin has changed it or disabled the user meanwhile."""
    user = actor.person
    unchanged = User.objects.filter(pk=user.pk, password=user.password, is_active=True)
    hashed = make_password(password)
    with transaction.atomic():
        if not unchanged.update(password=hashed):
            raise Conflict("account_changed", "Your account has just been changed, so this password was not saved.")
        audit.record(actor, "user.password_changed", user=user.username)
    user.password = hashed


@transaction.atomic
def unlock(*, actor: Actor, name: str | None) -> int:
    """Forget the failed sign-ins under this name, and return from how many addresses they came."""
    access.require_admin(actor)
    count: int = AccessAttempt.objects.filter(username=name).delete()[0]
    if count:
        audit.record(actor, "user.unlocked", user=name)
    return count


@transaction.atomic
def ensure_user(*, actor: Actor, name: str, role: str, groups: Sequence[str] = ()) -> User:
    """Give the user of this name, created if need be, with this role and at least these groups."""
    access.require_admin(actor)
    lock_admins()
    joined = groups_named(groups, "groups", actor)
    if user := User.objects.select_for_update(no_key=True).filter(username=User.normalize_username(name)).first():
        joined += user.groups.all()
    else:
        user = User(username=name)
        user.set_unusable_password()
    user.role = role
    return save_user(actor=actor, user=user, groups=joined)


@receiver(superuser_created)
def _on_superuser_created(user: User, **_: Any) -> None:
    audit.record(THE_COMMAND_LINE, "user.created", user=user.username, **_described(user), before=None)


def _described(user: User) -> Json:
    return {"role": user.role, "active": user.is_active, "groups": sorted(user.groups.values_list("name", flat=True))}


@transaction.atomic
def delete_user(*, actor: Actor, user: User) -> None:
    access.require_admin(actor)
    if user == actor.user or AuditEntry.objects.filter(actor=user.username).exists():
        raise Conflict("user_in_use", "The audit trail names this user. Disable them instead.")
    _refuse_if_last_admin(user, lock_admins())
    tokens = sorted(user.tokens.values_list("prefix", flat=True))
    audit.record(actor, "user.deleted", user=user.username, tokens=tokens)
    user.delete()


@transaction.atomic
def save_group(*, actor: Actor, group: Group, members: Iterable[User] | None = None) -> Group:
    access.require_admin(actor)
    lock_admins()
    stored = Group.objects.select_for_update(no_key=True).filter(pk=group.pk).first()
    if stored:
        before = _members(stored)
    else:
        before = set()
    if stored and stored.name != group.name:
        _refuse_if_a_rule_names(stored)
    with as_application_error():
        group.full_clean()
    group.save()
    if members is not None:
        group.user_set.set(members)
    after = _members(group)
    changes: Json = {"added": sorted(after - before), "removed": sorted(before - after)}
    if stored is None:
        audit.record(actor, "group.created", group=group.name, **changes)
    elif after != before or stored.name != group.name:
        audit.record(actor, "group.changed", group=group.name, former_name=stored.name, **changes)
    return group


def groups_named(names: Sequence[str], attr: str, actor: Actor) -> list[Group]:
    """Give the groups of these names, created if need be. Call it inside the transaction that uses them."""
    with as_application_error(attr):
        validate_length(names)
        names = [Group._meta.get_field("name").clean(name.strip(), None) for name in names]
    found = [Group.objects.get_or_create(name=name) for name in dict.fromkeys(names)]
    for group, created in found:
        if created:
            audit.record(actor, "group.created", group=group.name, added=[], removed=[])
    return [group for group, _ in found]


@transaction.atomic
def delete_group(*, actor: Actor, group: Group) -> None:
    access.require_admin(actor)
    if ReviewerGroup.objects.filter(group=group).exists():
        raise Conflict("group_in_use", "This group reviews an agent. Take it off the agent first.")
    if RequesterGroup.objects.filter(group=group).exists():
        raise Conflict("group_in_use", "This group says who may use an agent. Take it off the agent first.")
    _refuse_if_a_rule_names(group)
    audit.record(actor, "group.deleted", group=group.name, removed=sorted(_members(group)))
    group.delete()


def _refuse_if_a_rule_names(group: Group) -> None:
    """A rule knows a group by its name, so without that name nobody could approve the rule's calls."""
    for slug, rules in Agent.objects.values_list("slug", "rules"):
        if rule := next((each["name"] for each in rules if group.name in each.get("groups", ())), None):
            raise Conflict("group_in_use", f"The rule “{rule}” of {slug} names this group. Change that rule first.")


def _members(group: Group) -> set[str]:
    return set(group.user_set.values_list("username", flat=True))
