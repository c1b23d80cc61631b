"""Who must decide an item. The tally, the vote, the cards and the inbox all ask here."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from uuid import UUID

from django.contrib.auth.models import Group

from approvals.access import Rights, reviewers_of
from approvals.core.end_users import comparable
from approvals.core.values import Json
from approvals.models import Agent, Batch, Item, Turn

from .rules.rule import Then
from .rules.ruling import Needs
from .rulings import BatchRules, ItemRuling, load_calls_of_stale

# No rule can ask for anything like this many approvals, so a longer list would tell nobody more.
_MOST_APPROVERS_LISTED = 100


@dataclass(frozen=True)
class Askers:
    """Those who asked for a batch, where the agent does not let them approve it."""

    user_ids: frozenset[int] = frozenset()
    end_user: str = ""  # The application gave this name, and `comparable` has normalised it.


@dataclass(frozen=True)
class Deciders:
    item: Item
    rules: BatchRules
    ruling: ItemRuling  # The rules that are in force gave it.
    askers: Askers
    groups_of: Callable[[int], frozenset[str]]  # It gives the names of a user's groups, by the user's id.

    @property
    def agent(self) -> Agent:
        return self.rules.agent

    @property
    def needs(self) -> Needs:
        return self.ruling.needs

    @property
    def required(self) -> int:
        """Say how many different people must say yes."""
        if self.ruling.is_for_requester:
            return 1
        return self.needs.required(self.agent.required_approvals)

    def with_edit(self, arguments: Json | None) -> "Deciders":
        """An edit meets the rules again. It can raise what the item needs, and never lower it."""
        if arguments is None or self.ruling.then == Then.REJECT:
            return self
        edited = self.rules.on_edit(self.item, arguments)
        needs = self.needs.also(edited.needs)
        if edited.then == Then.REJECT:
            named = edited.decides
        else:
            named = edited.reviews
        if edited.then == Then.APPROVE and not edited.reviews:  # No rule has anything against it.
            return self
        if named and (needs != self.needs or edited.then == Then.REJECT):
            rule = named.name
        else:
            rule = self.ruling.rule
        then = self.ruling.then
        if edited.then == Then.REJECT:
            then = Then.REJECT
        return replace(self, ruling=replace(self.ruling, then=then, needs=needs, rule=rule))

    def has_asked(self, rights: Rights) -> bool:
        """Say whether this user is barred from approving, as one of those who asked."""
        return rights.user_id in self.askers.user_ids or self.askers.end_user in rights.known_as

    def may_refuse(self, rights: Rights) -> bool:
        return rights.reviews(self.agent)

    def may_approve(self, rights: Rights, *, in_person: bool = True) -> bool:
        """This covers answering a question too."""
        is_free = not self.has_asked(rights) and not self.why_forbidden(rights, in_person=in_person)
        return rights.reviews(self.agent) and is_free

    def why_forbidden(self, rights: Rights, *, in_person: bool = True) -> str:
        """Say why a rule bars this user's approval, if one does. With a token or in Slack, it is not `in_person`."""
        if self.ruling.rule:
            rule = f"The rule “{self.ruling.rule}”"
        else:
            rule = "A rule"
        if self.ruling.then == Then.REJECT:
            return f"{rule} rejects a call with these arguments, so nobody can approve it."
        if self.ruling.is_for_requester:
            return f"{rule} lets only the person who asked confirm this, in their chat."
        for groups in self.needs.groups:
            if self.groups_of(rights.user_id).isdisjoint(groups):
                return f"{rule} lets only someone in {' or '.join(groups)} approve this."
        if self.needs.people_only and not in_person:
            return f"{rule} lets only a person who is signed in approve this, and no token or click in Slack."
        return ""


def who_must_decide(items: Collection[Item]) -> dict[Item, Deciders]:
    """Work it out by the agent's settings and rules of this moment.

    Each item's batch, thread and agent should be loaded already.

    Where self-approval is off, it bars whoever began the thread, the end user whom they named, and whoever sent the
    message that led to the batch.
    """
    load_calls_of_stale(items)
    rules = {batch: BatchRules(batch) for batch in {item.batch for item in items}}
    strict = {batch for batch in rules if not batch.thread.agent.allow_self_approval}
    senders = _senders_of(strict)

    @cache
    def groups_of(user_id: int) -> frozenset[str]:
        return frozenset(Group.objects.filter(user=user_id).values_list("name", flat=True))

    def deciders(item: Item) -> Deciders:
        batch = item.batch
        thread = item.batch.thread
        askers = Askers()
        if batch in strict:
            sender_id = senders.get((thread.pk, batch.turn), thread.requester_id)
            askers = Askers(frozenset({thread.requester_id, sender_id}), comparable(thread.on_behalf_of or ""))
        return Deciders(item, rules[batch], rules[batch].current(item), askers, groups_of)

    return {item: deciders(item) for item in items}


def _senders_of(batches: Collection[Batch]) -> dict[tuple[UUID, int], int]:
    """Find who sent the messages that led to these batches, by the thread's id and the turn."""
    if not batches:
        return {}
    turns = Turn.objects.filter(
        thread__in={batch.thread_id for batch in batches}, number__in={batch.turn for batch in batches}
    )
    return {(thread, number): sender for thread, number, sender in turns.values_list("thread", "number", "sender")}


def able_to_approve(agent: Agent, groups: Sequence[Sequence[str]]) -> list[Rights]:
    """List the first of the agent's reviewers who are in a group of each list."""
    users = reviewers_of(agent)
    for names in groups:
        users = users.filter(groups__name__in=names)
    return list(Rights.of_users(list(users.distinct()[:_MOST_APPROVERS_LISTED])).values())
