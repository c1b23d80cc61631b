"""The inbox's lists. None of them reads more as history grows."""

import re
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.access import Actor
from approvals.core.tools import PLACEHOLDER
from approvals.core.values import readable
from approvals.models import (
    Agent,
    CalledTool,
    Item,
    Message,
    Role,
    Thread,
    ThreadStatus,
    ToolCall,
    Turn,
    Vote,
)
from approvals.review.deciders import Deciders, who_must_decide
from approvals.threads import lists

from .rows import Row, described

PAGE_SIZE = 50
MOST_COUNTED = 999
SEARCH_WINDOW = 10_000  # One page of a search through history looks at this many threads.
_MOST_WORDS = 10
_MOST_TOOLS = 1000
_VIEWS = ("waiting", "mine", "attention", "history")
_STILL_OPEN = Q(decision=None) | Q(batch__thread__undecided=0)  # The item waits for a vote, or for the submit.


class Filters(forms.Form):
    view = forms.ChoiceField(choices=[(name, name) for name in _VIEWS], required=False)
    agent = forms.CharField(required=False)
    tool = forms.CharField(required=False)
    rule = forms.CharField(required=False)
    job = forms.CharField(required=False)
    q = forms.CharField(required=False, max_length=500)
    after = forms.UUIDField(required=False)


def count(threads: QuerySet[Thread]) -> str:
    found = threads.values("pk")[: MOST_COUNTED + 1].count()
    if found > MOST_COUNTED:
        return f"{MOST_COUNTED}+"
    return str(found or "")


def left_to_others(actor: Actor) -> set[UUID]:
    """Give the threads at the head of the queue in which a reviewer can approve nothing."""
    if not actor.rights.decides:
        return set()
    undecided = Item.objects.filter(batch=OuterRef("current_batch"), decision=None)
    sent = Turn.objects.filter(thread=OuterRef("pk"), number=OuterRef("turn"), sender=actor.person)
    asked = Q(agent__allow_self_approval=False) & (Q(requester=actor.person) | Q(Exists(sent)) | Q(on_behalf_of__gt=""))
    narrowed = Q(undecided__gt=0) & ~Exists(undecided.filter(is_restricted=False))
    head = waiting(actor).order_by("current_batch_id").values("pk")[: MOST_COUNTED + 1]
    in_question = dict(Thread.objects.filter(asked | narrowed, pk__in=head).values_list("current_batch", "pk"))
    # Items with the same ruling have the same deciders, so the first of them will do.
    same_ruling = Q(rules_digest=OuterRef("rules_digest")) & (Q(ruling=OuterRef("ruling")) | Q(ruling__isnull=True))
    alike = Item.objects.filter(same_ruling, batch=OuterRef("batch"), decision=None)
    items = Item.objects.filter(_STILL_OPEN, ~Exists(alike.filter(position__lt=OuterRef("position"))))
    items = items.filter(batch__in=list(in_question)).prefetch_related("batch__thread__agent__scope")
    own = {item.batch.thread_id for item, each in who_must_decide(list(items)).items() if _is_for(actor, each)}
    return set(in_question.values()) - own


def _is_for(actor: Actor, deciders: Deciders) -> bool:
    """Say whether they can approve the item or, if it is decided, be the one to submit it."""
    if deciders.item.decision is None:
        return deciders.may_approve(actor.rights)
    return deciders.may_refuse(actor.rights) and not deciders.has_asked(actor.rights)


def waiting(actor: Actor) -> QuerySet[Thread]:
    return lists.row_by_row(Thread.objects.filter(status=ThreadStatus.WAITING), actor)


def _has_work(batch: str, user: Any) -> Exists:
    """Say whether the batch, a field of the outer query, has an item to vote on or is ready to be submitted."""
    voted = Exists(Vote.objects.filter(item=OuterRef("pk"), user=user))
    return Exists(Item.objects.filter(_STILL_OPEN & ~Q(voted, decision=None), batch=OuterRef(batch)))


def _not_taken(actor: Actor) -> Q:
    """No colleague is on it, or that colleague has done their part and it needs someone else."""
    is_busy = _has_work("current_batch", OuterRef(OuterRef("current_batch__assignee")))
    return Q(current_batch__assignee=None) | Q(current_batch__assignee=actor.person) | ~Q(is_busy)


def needing(actor: Actor, for_others: set[UUID]) -> QuerySet[Thread]:
    """Give what is assigned to a reviewer, and what they can do something about that nobody has taken."""
    if not actor.rights.decides:
        return Thread.objects.none()
    free = Q(_has_work("current_batch", actor.person), _not_taken(actor), status=ThreadStatus.WAITING)
    threads = Thread.objects.filter(status__in=[ThreadStatus.WAITING, ThreadStatus.BLOCKED])
    return lists.row_by_row(
        threads.filter(Q(current_batch__assignee=actor.person) | (free & ~Q(pk__in=for_others))), actor
    )


def needing_attention(actor: Actor) -> QuerySet[Thread]:
    return lists.row_by_row(Thread.objects.filter(needs_attention=True), actor)


class Inbox:
    def __init__(self, actor: Actor, chosen: dict[str, Any]) -> None:
        self.actor = actor
        self.view = chosen.get("view") or "waiting"
        self.after = chosen.get("after")
        self.agent, self.tool, self.rule, self.q = (chosen.get(name, "") for name in ("agent", "tool", "rule", "q"))
        self.job = chosen.get("job", "")
        self.next_page: UUID | None = None
        self.searched_part = False

    @cached_property
    def for_others(self) -> set[UUID]:
        return left_to_others(self.actor)

    @property
    def is_queue(self) -> bool:
        """Say whether its rows are batches, and not whole threads."""
        return self.view in ("waiting", "mine")

    @property
    def is_filtered(self) -> bool:
        return bool(self.agent or self.job or self.tool or self.rule or self.q)

    def rows(self) -> list[Row]:
        """Give one page. It sets `next_page`."""
        if self.is_queue:
            key = "current_batch_id"
        else:
            key = "pk"
        floor = None
        if self.view == "history":
            if self.after:
                older = Thread.objects.filter(pk__lt=self.after)
            else:
                older = Thread.objects.all()
            threads = lists.visible_in_order(
                older.filter(agent__slug=self.agent) if self.agent else older, self.actor, "-pk"
            )
            if self.q or self.tool or self.rule:
                edge = threads.values_list("pk", flat=True)[SEARCH_WINDOW - 1 : SEARCH_WINDOW + 1]
                if len(edge) > 1:
                    floor = edge[0]
                else:
                    floor = None
                if floor:
                    threads = threads.filter(pk__gte=floor)
        else:
            listing = {"waiting": waiting, "attention": needing_attention}.get(self.view)
            threads = (listing(self.actor) if listing else needing(self.actor, self.for_others)).order_by(key)
            if self.after:
                threads = threads.filter(**{f"{key}__gt": self.after})
        threads = self._matching(threads).select_related("agent", "requester", "current_batch__assignee")
        found = list(threads[: PAGE_SIZE + 1])
        more = len(found) > PAGE_SIZE
        if more:
            self.next_page = getattr(found[PAGE_SIZE - 1], key)
        else:
            self.next_page = floor
        self.searched_part = bool(floor) and not more
        return described(found[:PAGE_SIZE])

    def next_to_review(self) -> Thread | None:
        """Find the next batch in the queue, going round to its start, in which the actor has something to do."""
        mine = Vote.objects.filter(item=OuterRef("pk"), user=self.actor.person)
        to_do = _STILL_OPEN & ~Q(Exists(mine), decision=None)
        threads = self._matching(waiting(self.actor).filter(_not_taken(self.actor)))
        items = Item.objects.filter(to_do, batch__in=threads.values("current_batch"))
        items = items.select_related("batch__thread__agent").prefetch_related("batch__thread__agent__scope")
        assigned = needing_attention(self.actor).filter(current_batch__assignee=self.actor.person)
        stuck = self._matching(assigned.filter(status=ThreadStatus.BLOCKED)).order_by("current_batch_id")
        after = self.after or UUID(int=0)
        for side in ("gt", "lt"):
            open_one = self._first_for_actor(items.filter(**{f"batch__{side}": after}))
            if found := [*filter(None, [open_one]), *stuck.filter(**{f"current_batch__{side}": after})[:1]]:
                return min(found, key=lambda thread: str(thread.current_batch_id))
        return None

    def _first_for_actor(self, items: QuerySet[Item]) -> Thread | None:
        start = 0
        items = items.order_by("batch_id", "position")
        while page := list(items[start : (start := start + PAGE_SIZE)]):
            for item, deciders in who_must_decide(page).items():
                if _is_for(self.actor, deciders):
                    return item.batch.thread
        return None

    def tools(self, agents: list[Agent]) -> list[str]:
        """Give the choices for the tool filter: those at the head of the queue, or all that the actor may see."""
        rights = self.actor.rights
        names: QuerySet[Any, str]
        if self.is_queue:
            batches = waiting(self.actor).order_by("current_batch_id").values("current_batch")[:MOST_COUNTED]
            names = Item.objects.filter(batch__in=batches).values_list("tool", flat=True)
        elif rights.role == Role.REQUESTER:
            own = Thread.objects.filter(requester=self.actor.person).order_by("-pk").values("pk")[:MOST_COUNTED]
            names = ToolCall.objects.filter(thread__in=own).values_list("name", flat=True)
        else:
            chosen = [agent for agent in agents if rights.reads(agent) and self.agent in ("", agent.slug)]
            names = CalledTool.objects.filter(agent__in=chosen).values_list("name", flat=True)
        return sorted({*names.order_by().distinct()[:_MOST_TOOLS], self.tool} - {""})

    def _matching(self, threads: QuerySet[Thread]) -> QuerySet[Thread]:
        calls = ToolCall.objects.filter(thread=OuterRef("pk"))
        if self.agent:
            threads = threads.filter(agent__slug=self.agent)
        if self.job:
            threads = threads.filter(request__job=self.job)
        if self.tool and self.is_queue:
            threads = threads.filter(Exists(Item.objects.filter(batch=OuterRef("current_batch"), tool=self.tool)))
        elif self.tool:
            threads = threads.filter(Exists(calls.filter(name=self.tool)))
        if self.rule:
            if self.is_queue:
                where = {"batch": OuterRef("current_batch")}
            else:
                where = {"batch__thread": OuterRef("pk")}
            threads = threads.filter(Exists(Item.objects.filter(rule=self.rule, **where)))
        titled = Agent.objects.exclude(tools={}).only("tools")
        for word in _words(self.q):
            # Arguments are searched as JSON, in which a backslash or a quote is escaped.
            folded = word.casefold()
            has_it = Q(search_text__contains=folded) | Q(search_text__contains=readable(folded)[1:-1])
            items = Item.objects.filter(has_it, batch__thread=OuterRef("pk"))
            named = Q(on_behalf_of__icontains=word) | Q(request__job__icontains=word)
            messages = Message.objects.filter(search_text__contains=folded, thread=OuterRef("pk"))
            for agent in titled:
                tools = [tool for tool, each in agent.tools.items() if folded in _own_words(each.get("title", ""))]
                named |= Q(Exists(calls.filter(name__in=tools)), agent=agent) if tools else Q()
            threads = threads.filter(named | Q(Exists(messages)) | Q(Exists(calls.filter(has_it))) | Q(Exists(items)))
        return threads


def _own_words(title: str) -> str:
    return PLACEHOLDER.sub("", title).casefold()


def _words(query: str) -> list[str]:
    """Each must be found. Double quotes keep a phrase together."""
    found = re.findall('["\u201c]([^"\u201d]+)["\u201d]|([^\\s"\u201c\u201d]+)', query.replace("\u200b", ""))
    return [phrase or word for phrase, word in found][:_MOST_WORDS]
