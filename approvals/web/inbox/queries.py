"""The inbox's lists. None of them reads more as history grows."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from approvals.models import BatchStatus, Finding, Item, Role, Thread, ThreadStatus, ToolCall, Turn, Vote
from approvals.services import lists
from approvals.services.access import Actor
from approvals.services.review.deciders import Deciders, who_must_decide

PAGE_SIZE = 50
MOST_COUNTED = 999
SEARCH_WINDOW = 10_000  # how many threads one page of a search through history looks at
_MOST_WORDS = 10
_STILL_OPEN = Q(decision=None) | Q(batch__thread__undecided=0)  # to a vote, or to the submit


class Filters(forms.Form):
    view = forms.ChoiceField(choices=[(name, name) for name in ("waiting", "attention", "history")], required=False)
    agent = forms.CharField(required=False)
    tool = forms.CharField(required=False)
    rule = forms.CharField(required=False)
    q = forms.CharField(required=False, max_length=500)
    after = forms.UUIDField(required=False)


@dataclass(frozen=True)
class Row:
    thread: Thread
    tools: list[tuple[str, int]]
    items: int
    warnings: list[str]

    @property
    def decided(self) -> int:
        return self.items - self.thread.undecided


def count(threads: QuerySet[Thread]) -> str:
    found = threads.values("pk")[: MOST_COUNTED + 1].count()
    return f"{MOST_COUNTED}+" if found > MOST_COUNTED else str(found or "")


def left_to_others(actor: Actor) -> set[UUID]:
    """The threads at the head of the queue in which a reviewer can approve nothing."""
    if actor.rights.role == Role.REQUESTER:
        return set()
    undecided = Item.objects.filter(batch=OuterRef("current_batch"), decision=None)
    sent = Turn.objects.filter(thread=OuterRef("pk"), number=OuterRef("turn"), sender=actor.person)
    asked = Q(agent__allow_self_approval=False) & (Q(requester=actor.person) | Q(Exists(sent)))
    narrowed = Q(undecided__gt=0) & ~Exists(undecided.filter(has_groups=False))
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
    """Whether they can approve the item or, if it is decided, be the one to submit it."""
    if deciders.item.decision is None:
        return deciders.may_approve(actor.rights)
    return deciders.may_refuse(actor.rights) and actor.rights.user_id not in deciders.barred


def waiting(actor: Actor) -> QuerySet[Thread]:
    return lists.row_by_row(Thread.objects.filter(status=ThreadStatus.WAITING), actor)


def needing_attention(actor: Actor) -> QuerySet[Thread]:
    return lists.row_by_row(Thread.objects.filter(needs_attention=True), actor)


class Inbox:
    def __init__(self, actor: Actor, chosen: dict[str, Any]) -> None:
        self.actor, self.view, self.after = actor, chosen.get("view") or "waiting", chosen.get("after")
        self.agent, self.tool, self.rule, self.q = (chosen.get(name, "") for name in ("agent", "tool", "rule", "q"))
        self.next_page: UUID | None = None
        self.searched_part = False

    @property
    def is_filtered(self) -> bool:
        return bool(self.agent or self.tool or self.rule or self.q)

    def rows(self) -> list[Row]:
        """One page. It sets `next_page`."""
        key, floor = "current_batch_id" if self.view == "waiting" else "pk", None
        if self.view == "history":
            older = Thread.objects.filter(pk__lt=self.after) if self.after else Thread.objects.all()
            threads = lists.visible_in_order(
                older.filter(agent__slug=self.agent) if self.agent else older, self.actor, "-pk"
            )
            if self.q or self.tool or self.rule:
                edge = threads.values_list("pk", flat=True)[SEARCH_WINDOW - 1 : SEARCH_WINDOW + 1]
                floor = edge[0] if len(edge) > 1 else None
                threads = threads.filter(pk__gte=floor) if floor else threads
        else:
            threads = (waiting if self.view == "waiting" else needing_attention)(self.actor).order_by(key)
            threads = threads.filter(**{f"{key}__gt": self.after}) if self.after else threads
        found = list(self._matching(threads).select_related("agent", "requester", "current_batch")[: PAGE_SIZE + 1])
        more = len(found) > PAGE_SIZE
        self.next_page = getattr(found[PAGE_SIZE - 1], key) if more else floor
        self.searched_part = bool(floor) and not more
        return self._described(found[:PAGE_SIZE])

    def next_to_review(self) -> Thread | None:
        """The batch after `after` in the queue, going round to its start, in which the actor has something to do."""
        mine = Vote.objects.filter(item=OuterRef("pk"), user=self.actor.person)
        to_do = _STILL_OPEN & ~Q(Exists(mine), decision=None)
        items = Item.objects.filter(to_do, batch__in=self._matching(waiting(self.actor)).values("current_batch"))
        items = items.select_related("batch__thread__agent").prefetch_related("batch__thread__agent__scope")
        after = self.after or UUID(int=0)
        for part in (items.filter(batch__gt=after), items.filter(batch__lt=after)):
            start, part = 0, part.order_by("batch_id", "position")
            while page := list(part[start : (start := start + PAGE_SIZE)]):
                for item, deciders in who_must_decide(page).items():
                    if _is_for(self.actor, deciders):
                        return item.batch.thread
        return None

    def tools(self, rows: list[Row]) -> list[str]:
        """The choices for the tool filter: what is waiting at the head of the queue, and what is on the page."""
        batches = waiting(self.actor).order_by("current_batch_id").values("current_batch")[:MOST_COUNTED]
        pending = Item.objects.filter(batch__in=batches).order_by().values_list("tool", flat=True).distinct()[:200]
        return sorted({*pending, *(name for row in rows for name, _ in row.tools), self.tool} - {""})

    def _matching(self, threads: QuerySet[Thread]) -> QuerySet[Thread]:
        calls = ToolCall.objects.filter(thread=OuterRef("pk"))
        if self.agent:
            threads = threads.filter(agent__slug=self.agent)
        if self.tool and self.view == "waiting":
            threads = threads.filter(Exists(Item.objects.filter(batch=OuterRef("current_batch"), tool=self.tool)))
        elif self.tool:
            threads = threads.filter(Exists(calls.filter(name=self.tool)))
        if self.rule:
            where = (
                {"batch": OuterRef("current_batch")} if self.view == "waiting" else {"batch__thread": OuterRef("pk")}
            )
            threads = threads.filter(Exists(Item.objects.filter(rule=self.rule, **where)))
        for word in _words(self.q):
            # SQLite's LIKE folds the case of ASCII only.
            titled = Q(title__icontains=word) if word.isascii() else Q(title__iregex=re.escape(word))
            threads = threads.filter(titled | Q(Exists(calls.filter(search_text__contains=word.casefold()))))
        return threads

    def _described(self, threads: list[Thread]) -> list[Row]:
        open_batches = [each.current_batch for each in threads if each.current_batch]
        open_batches = [batch for batch in open_batches if batch.status == BatchStatus.OPEN]
        others = [each for each in threads if each.current_batch not in open_batches]
        asked = Item.objects.filter(batch__in=open_batches).order_by("tool").values_list("batch__thread", "tool")
        called = ToolCall.objects.filter(thread__in=others).order_by("name").values_list("thread", "name")
        tools, warnings = defaultdict(list), defaultdict(list)
        for thread_id, name, times in (*asked.annotate(Count("pk")), *called.annotate(Count("pk"))):
            tools[thread_id].append((name, times))
        unresolved = Finding.objects.open_warnings().filter(thread__in=threads)
        for thread_id, code in unresolved.values_list("thread", "code").distinct():
            warnings[thread_id].append(code)
        return [
            Row(each, tools[each.pk], sum(times for _, times in tools[each.pk]), sorted(warnings[each.pk]))
            for each in threads
        ]


def _words(query: str) -> list[str]:
    """Each must be found. Double quotes keep a phrase together."""
    found = re.findall('["\u201c]([^"\u201d]+)["\u201d]|([^\\s"\u201c\u201d]+)', query.replace("\u200b", ""))
    return [phrase or word for phrase, word in found][:_MOST_WORDS]
