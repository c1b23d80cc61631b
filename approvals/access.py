"""Who may read a thread, review for an agent, or change settings. Every entry point asks here."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from uuid import UUID

from django.db.models import F, Q, QuerySet

from approvals.common.errors import ApplicationError, Conflict, Forbidden, NotFound
from approvals.core import end_users
from approvals.core.calls import CallStatus
from approvals.core.erasure import ERASED
from approvals.core.votes import voter_name
from approvals.models import CONSOLE, ActorKind, Agent, RequesterGroup, Role, Thread, Token, User


@dataclass(frozen=True)
class Rights:
    """What a user may do, as of the moment that it was read. A disabled user has no role."""

    user_id: int
    role: str
    groups: frozenset[int]
    known_as: frozenset[str]  # These are each name by which an application might call them, as `comparable` makes it.

    @classmethod
    def of_users(cls, users: Collection[User]) -> dict[User, "Rights"]:
        groups = defaultdict(set)
        reviewers = [user for user in users if user.role == Role.REVIEWER]  # Groups mean nothing to the other roles.
        if reviewers:
            memberships = User.groups.through.objects.filter(user__in=reviewers)
            for user_id, group_id in memberships.values_list("user", "group"):
                groups[user_id].add(group_id)
        rights = {}
        for user in users:
            if user.is_active:
                role = user.role
            else:
                role = ""
            names = map(end_users.comparable, (user.username, user.email, user.get_full_name()))
            rights[user] = cls(user.pk, role, frozenset(groups[user.pk]), frozenset(names) - {""})
        return rights

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def reads_everything(self) -> bool:
        return self.role in (Role.ADMIN, Role.AUDITOR)

    @property
    def decides(self) -> bool:
        """Say whether their role lets them review any agent at all."""
        return self.role in (Role.ADMIN, Role.REVIEWER)

    @property
    def may_ask(self) -> bool:
        """Say whether they may start threads, and act in those that they see as a requester can."""
        return self.decides or self.role == Role.REQUESTER

    def reads(self, agent: Agent) -> bool:
        """Say whether they see all that this agent's reviewers see."""
        return self.reads_everything or self.reviews(agent)

    def reviews(self, agent: Agent) -> bool:
        """Say whether they may read, decide and recover this agent's threads."""
        if self.role == Role.REVIEWER:
            return not agent.group_ids or bool(agent.group_ids & self.groups)
        return self.is_admin

    def sees(self, thread: Thread) -> bool:
        return bool(self.role) and (thread.requester_id == self.user_id or self.reads(thread.agent))

    def visible(self, prefix: str = "") -> Q:
        """Give `sees` as a filter. The prefix leads to the thread, as in `batch__thread__`."""
        if self.reads_everything:
            return Q()
        own = Q(**{f"{prefix}requester": self.user_id})
        if self.role != Role.REVIEWER:
            if self.role:
                return own
            return Q(pk__in=[])
        return own | Q(**{f"{prefix}agent__in": self.reviewed_agents().values("pk")})

    def reviewed_agents(self) -> QuerySet[Agent]:
        """Give `reviews` as a query, for a reviewer. An agent may come up more than once."""
        return Agent.objects.filter(Q(scope=None) | Q(scope__group__in=self.groups))


@dataclass(frozen=True)
class Actor:
    """Who acts: a person, a token of theirs, a rule, or with none of those, the console itself."""

    user: User | None = None
    token: Token | None = None
    rule: str = ""
    on_behalf_of: str = ""  # An application says that it acts for this end user.
    via: str = ""  # It names what made the console act, or where a person acted if not here.

    def acting_for(self, end_user: str, attr: str) -> "Actor":
        """`attr` is where the name was given, for an error."""
        try:
            return replace(self, on_behalf_of=end_users.read_name(end_user))
        except ValueError as error:
            raise ApplicationError("invalid", str(error), attr) from None

    def in_thread(self, thread: Thread) -> "Actor":
        """What an application asks for in a thread that it began for someone, it asks for them."""
        is_for_them = self.token and thread.on_behalf_of and thread.requester_id == self.person.pk
        if is_for_them:
            return replace(self, on_behalf_of=thread.on_behalf_of or "")
        return self

    @property
    def is_in_person(self) -> bool:
        """Say whether they act in a browser that is signed in to the console."""
        return self.token is None and not self.via

    @property
    def shown_name(self) -> str:
        return end_users.shown_name(self.on_behalf_of, self.name)

    @property
    def name(self) -> str:
        if self.user:
            return self.user.username
        if self.rule:
            return voter_name(self.rule)
        return CONSOLE

    @property
    def kind(self) -> ActorKind:
        if self.rule:
            return ActorKind.RULE
        if self.token:
            return ActorKind.TOKEN
        if self.user:
            return ActorKind.PERSON
        return ActorKind.CONSOLE

    @property
    def person(self) -> User:
        if self.user is None:
            raise Forbidden("permission_denied", "Only a person or a token can do this.")
        return self.user

    @cached_property
    def rights(self) -> Rights:
        return Rights.of_users([self.person])[self.person]

    def reads_as_reviewer(self, thread_id: UUID | None) -> bool:
        """Say whether they see all of a thread that they can see at all, and not only what its chat would show."""
        if self.rights.role == Role.REVIEWER:
            return thread_id not in self._threads_only_asked_in
        return self.rights.reads_everything

    @cached_property
    def _threads_only_asked_in(self) -> set[UUID]:
        own = Thread.objects.filter(requester=self.person).exclude(agent__in=self.rights.reviewed_agents().values("pk"))
        return set(own.values_list("pk", flat=True))


THE_CONSOLE = Actor()
THE_COMMAND_LINE = Actor(via="command")
THE_PROVIDER = Actor(via="single_sign_on")


def visible_threads(actor: Actor) -> QuerySet[Thread]:
    return Thread.objects.filter(actor.rights.visible())


def visible_agents(actor: Actor) -> QuerySet[Agent]:
    """Find the agents that exist for the actor. Whoever may ask at all can start threads on these, and on no others."""
    rights = actor.rights
    agents = Agent.objects.order_by("slug")
    if rights.reads_everything:
        return agents
    if not rights.may_ask:
        return agents.none()
    links = RequesterGroup.objects.values("agent")
    is_named = Q(pk__in=links.filter(group__user=rights.user_id))
    if rights.role == Role.REVIEWER:
        return agents.filter(is_named | Q(pk__in=rights.reviewed_agents().values("pk")))
    return agents.filter(is_named | ~Q(pk__in=links))


def may_use(actor: Actor, agent: Agent) -> bool:
    """Say whether the actor may start threads on this agent."""
    if actor.rights.reviews(agent):
        return True
    return actor.rights.may_ask and visible_agents(actor).filter(pk=agent.pk).exists()


def reviewers_of(agent: Agent) -> QuerySet[User]:
    """Find those of whom `Rights.reviews` is true for this agent."""
    is_reviewer = Q(role=Role.REVIEWER)
    if agent.group_ids:
        is_reviewer &= Q(pk__in=User.objects.filter(groups__in=agent.group_ids))
    return User.objects.filter(is_reviewer | Q(role=Role.ADMIN), is_active=True).order_by("username")


def readable_agents(actor: Actor) -> list[Agent]:
    return [agent for agent in Agent.objects.order_by("slug").prefetch_related("scope") if actor.rights.reads(agent)]


def require_reader(actor: Actor, thread: Thread) -> None:
    if not actor.rights.sees(thread):
        raise NotFound


def may_read_raw(actor: Actor, thread: Thread) -> bool:
    """Say whether the actor may read a thread's requests and events.

    Nothing in them is masked, so they are for admins if the thread has a secret.

    A receipt's result stands in the history where the agent reported none, and so comes back in its snapshots.
    """
    if not actor.rights.is_admin and may_have_secrets(thread):
        return False
    if not thread.has_permits or actor.rights.reads(thread.agent):
        return True
    calls = thread.calls.filter(status=CallStatus.EXECUTED, receipt__isnull=False).only("thread", "receipt", "result")
    return all(call.agent_repeats_receipt for call in calls)


def may_have_secrets(thread: Thread) -> bool:
    """Ask the database anew, because a secret may have come since the thread was read."""
    may_have = Q(has_secrets=True) | Q(pk__lt=F("agent__outdated_below"))
    return Thread.objects.filter(may_have, pk=thread.pk).exists()


def require_raw_reader(actor: Actor, thread: Thread) -> None:
    """Call this after reading the events, or a secret could come between the two."""
    if may_read_raw(actor, thread):
        return
    if may_have_secrets(thread):
        detail = "These events may hold a masked value, so only an admin can read them."
    else:
        detail = "These events may hold a tool's own result, which only the agent's reviewers can read."
    raise Forbidden("permission_denied", detail)


def require_asker(actor: Actor, thread: Thread | None = None) -> None:
    if thread:
        require_reader(actor, thread)
    if not actor.rights.may_ask:
        raise Forbidden("permission_denied", "An auditor reads everything, and changes nothing.")


def require_reviewer(actor: Actor, thread: Thread) -> None:
    if not actor.rights.reviews(thread.agent):
        require_reader(actor, thread)
        raise Forbidden("permission_denied", "Only a reviewer of this agent can do this.")


def require_requester(actor: Actor, thread: Thread) -> None:
    """Through the gateway, a thread belongs to whoever began it, whatever their role, and to their end user."""
    # A thread whose end user's name was erased is refused as erased, whoever is named.
    if thread.requester_id != actor.person.pk or thread.on_behalf_of not in (ERASED, actor.on_behalf_of):
        raise NotFound


def require_not_erased(thread: Thread) -> None:
    """Nobody may add content to an erased thread, because nothing would erase it again."""
    if thread.erased_at:
        raise Conflict("thread_erased", "This thread has been erased, so nothing can be added to it. Start a new one.")


def require_admin(actor: Actor) -> None:
    """The console itself passes too: commands act as it, and whoever can run one owns the data."""
    if actor.user and not actor.rights.is_admin:
        raise Forbidden("permission_denied", "Only an admin can do this.")
