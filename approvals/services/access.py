"""Who may see or decide what. Every door asks here."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.models import CONSOLE, ActorKind, Agent, Batch, ReviewerGroup, Role, Run, Thread, Token, User
from approvals.models.prepared import prepared

from .errors import Forbidden, NotFound


@dataclass(frozen=True)
class Rights:
    """What a user may do, as of the moment that it was read."""

    user_id: int
    role: str
    groups: frozenset[int]

    @classmethod
    def of(cls, user: User) -> "Rights":
        return cls(user.pk, user.role if user.is_active else "", frozenset(_groups_of(user.pk)))

    @classmethod
    def of_active(cls, user_ids: Iterable[int]) -> dict[int, "Rights"]:
        """For many users in one query. Those who are disabled or gone are left out."""
        found: dict[int, tuple[str, set[int]]] = {}
        for pk, role, group in _memberships(list(user_ids)):
            found.setdefault(pk, (role, set()))[1].update([group] if group else [])
        return {pk: cls(pk, role, frozenset(groups)) for pk, (role, groups) in found.items()}

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    def reviews(self, scope: Set[int]) -> bool:
        """Whether they may read, decide and recover for an agent with these reviewer groups."""
        return self.is_admin or (self.role == Role.REVIEWER and (not scope or bool(scope & self.groups)))

    def sees(self, requester_id: int, scope: Set[int]) -> bool:
        return bool(self.role) and (requester_id == self.user_id or self.reviews(scope))

    def visible(self, prefix: str = "") -> Q:
        """`sees` as a filter. The prefix leads to the thread, as in `batch__thread__`."""
        if self.is_admin:
            return Q()
        own = Q(**{f"{prefix}requester": self.user_id})
        if self.role != Role.REVIEWER:
            return own if self.role else Q(pk__in=[])
        reviewed = Agent.objects.filter(Q(scope=None) | Q(scope__group__in=self.groups))
        return own | Q(**{f"{prefix}agent__in": reviewed.values("pk")})


@dataclass(frozen=True)
class Actor:
    """Who acts: a person, a token of theirs, or with neither, the console itself."""

    user: User | None = None
    token: Token | None = None

    @property
    def name(self) -> str:
        return self.user.username if self.user else CONSOLE

    @property
    def kind(self) -> ActorKind:
        return ActorKind.TOKEN if self.token else ActorKind.PERSON if self.user else ActorKind.CONSOLE

    @property
    def person(self) -> User:
        if self.user is None:
            raise Forbidden("permission_denied", "Only a person or a token can do this.")
        return self.user

    @cached_property
    def rights(self) -> Rights:
        return Rights.of(self.person)


THE_CONSOLE = Actor()


@prepared
def _groups_of(user_id: int) -> QuerySet[Any, int]:
    return User.groups.through.objects.filter(user=user_id).values_list("group", flat=True)


@prepared
def _memberships(user_ids: list[int]) -> QuerySet[User, Any]:
    return User.objects.filter(pk__in=user_ids, is_active=True).values_list("pk", "role", "groups")


@prepared
def _reviewer_groups(agent_id: UUID) -> QuerySet[ReviewerGroup, int]:
    return ReviewerGroup.objects.filter(agent=agent_id).values_list("group", flat=True)


def scope_of(agent: Agent) -> frozenset[int]:
    if "scope" in getattr(agent, "_prefetched_objects_cache", ()):
        return frozenset(link.group_id for link in agent.scope.all())
    return frozenset(_reviewer_groups(agent.pk))


def visible_threads(actor: Actor) -> QuerySet[Thread]:
    return Thread.objects.filter(actor.rights.visible())


def may_review(actor: Actor, agent: Agent) -> bool:
    return actor.rights.reviews(scope_of(agent))


def require_reader(actor: Actor, thread: Thread) -> None:
    if not actor.rights.sees(thread.requester_id, scope_of(thread.agent)):
        raise NotFound


def require_reviewer(actor: Actor, thread: Thread) -> None:
    if not may_review(actor, thread.agent):
        require_reader(actor, thread)
        raise Forbidden("permission_denied", "Only a reviewer of this agent can do this.")


def require_admin(actor: Actor) -> None:
    """The command line acts as the console, and whoever can run it owns the data."""
    if actor.user and not actor.rights.is_admin:
        raise Forbidden("permission_denied", "Only an admin can do this.")


def barred_from_approving(thread: Thread, batch: Batch) -> set[int]:
    """The ids of those who asked for the batch, where the agent forbids self-approval."""
    if thread.agent.allow_self_approval:
        return set()
    senders = Run.objects.filter(thread=thread, turn=batch.turn).values_list("sender", flat=True)
    return {thread.requester_id, *filter(None, senders)}


def require_requester(actor: Actor, thread: Thread) -> None:
    """Through the gateway, a thread belongs to whoever began it, whatever their role."""
    if thread.requester_id != actor.person.pk:
        raise NotFound
