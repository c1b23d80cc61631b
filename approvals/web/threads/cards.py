"""An open batch, as one person sees it."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from django.db.models import Q
from django.template.defaultfilters import pluralize

from approvals.access import Actor, Rights
from approvals.agui.protocol import dialects, state
from approvals.core.calls import SOURCES, CallStatus, sources_disagree
from approvals.core.items import Kind
from approvals.core.values import as_dict, canonical
from approvals.core.votes import Action, Decision, is_a_rule
from approvals.models import Batch, Item, Thread, ToolCall, Vote
from approvals.review import submit, tally
from approvals.review.deciders import able_to_approve
from approvals.review.items import core_item
from approvals.review.rules.rule import Then
from approvals.review.rulings import ItemRuling

from ..display import diff, labels, lossless_json, values
from ..editors.editor import Editor, edit_of, edit_or_answer
from .revisions import revision

_MAY_HAVE_RUN = (CallStatus.EXECUTED, CallStatus.FAILED, CallStatus.UNCONFIRMED)
CARDS_PER_PART = 50  # Of a large batch, only the parts near the reviewer are drawn in full.
_SUMMED_UP = {
    Action.APPROVE: "approve",
    Action.RESPOND: "answer",
    Action.REJECT: "reject",
    Action.CANCEL: "cancel",
    Action.EXPIRE: "expired",
}


@dataclass(frozen=True)
class ShownVote:
    vote: Vote
    counts: bool
    is_mine: bool
    edit: list[diff.Change]
    can_agree: bool


class Card:
    def __init__(self, review: "Review", item: Item, count: tally.Tally, precedents: list[ToolCall]) -> None:
        self.review = review
        self.item = item
        self.count = count
        self.precedents = precedents
        self.decision = count.decision
        self.number = item.position + 1
        self._votes = sorted(count.counted + count.discounted, key=lambda vote: vote.pk)
        as_reviewers = (vote for vote in self._votes if not vote.as_requester)
        self.mine = next((vote for vote in as_reviewers if vote.user_id == review.actor.rights.user_id), None)
        self.expired = bool(self.decision and self.decision.action == Action.EXPIRE)
        self.is_question = item.kind == Kind.QUESTION
        self.may_vote = count.deciders.may_refuse(review.actor.rights) and not self.expired
        self.may_agree = count.deciders.may_approve(review.actor.rights) and not self.expired
        self.has_saved_value = edit_or_answer(item, self.mine) is not None
        self.has_decided_value = _has_value(self.decision)
        self.to_do = self.may_vote and not (self.decision or self.mine or self.ruling.is_for_requester)

    @property
    def part(self) -> int:
        return self.item.position // CARDS_PER_PART

    @property
    def is_drawn(self) -> bool:
        return self.part in self.review.drawn_parts

    @property
    def sends(self) -> list[str]:
        """Give the votes that would also submit the batch, because this is its only item and they would decide it."""
        may_submit = partial(submit.may_submit_by_voting, self.review.batch, item_count=len(self.review.cards))
        if not may_submit(refuses=True):
            return []
        others = [vote for vote in self.count.counted if vote.user and vote is not self.mine]
        is_last = len(others) + 1 >= self.count.deciders.required and not any(vote.answer.refuses for vote in others)
        actions: list[str] = [Action.REJECT, Action.CANCEL]
        if is_last and may_submit(refuses=False):
            actions.append("agree")
            # After a colleague's edit or answer, only agreeing with it is sure to decide the item.
            if not any(_has_value(vote.answer) for vote in others):
                actions += [Action.APPROVE, Action.RESPOND]
        return actions

    @property
    def revision(self) -> str:
        if not self.is_drawn:
            return revision(self.item.pk, self.status, self.mine and self.mine.action, self.to_do)
        review = self.review
        earlier = [(call.number, call.status) for call in self.precedents]
        votes = [(vote.pk, vote in self.count.counted) for vote in self._votes]
        rights = (self.may_vote, self.may_agree, self.count.deciders.required, review.actor.rights.is_admin, self.sends)
        return revision(self.item.pk, self.decision, votes, earlier, rights, self.ruling, self.has_too_few_approvers)

    @property
    def ruling(self) -> ItemRuling:
        return self.count.deciders.ruling

    @property
    def why_forbidden(self) -> str:
        """Say why a rule keeps this reviewer from approving it, while that matters."""
        is_open = self.may_vote and (not self.decision or self.ruling.then == Then.REJECT)
        if is_open:
            return self.count.deciders.why_forbidden(self.review.actor.rights)
        return ""

    @cached_property
    def reason_reaches_model(self) -> bool:
        """Say whether the reason for a no is passed on in this turn. A program that asks for itself always gets it."""
        batch = self.review.batch
        if batch.thread.agent.asks_for_itself:
            return True
        return dialects.named(batch.dialect).reason_reaches_model(core_item(self.item))

    @property
    def has_too_few_approvers(self) -> bool:
        groups = self.ruling.needs.groups
        deciders = self.count.deciders
        if self.decision or not groups or self.ruling.is_for_requester:
            return False
        able = [rights for rights in self.review.able_to_approve(groups) if not deciders.has_asked(rights)]
        return len(able) < deciders.required

    @property
    def status(self) -> str:
        if self.decision:
            return self.decision.action
        return "undecided"

    @property
    def same_call(self) -> list[int]:
        """Give the numbers of the other items that are about this item's call."""
        return [number for number in self.review.numbers_by_call[self.item.call_number] if number != self.number]

    @property
    def has_edit(self) -> bool:
        return any(vote.edited_arguments is not None for vote in self.count.counted)

    @property
    def decided_edit(self) -> list[diff.Change]:
        return edit_of(self.item, self.decision and self.decision.edited_arguments)

    @property
    def needs(self) -> str:
        """Say what stands between the item and a decision, if that is more than one vote."""
        if self.decision:
            return ""
        if self.ruling.is_for_requester:
            return "It is waiting to be confirmed."
        counted = [vote for vote in self.count.counted if vote.user]  # An edit may have set a rule's vote aside.
        if self.is_question:
            noun = "answer"
        else:
            noun = "approval"
        if len({vote.answer.substance for vote in counted}) > 1:
            if self.is_question:
                same = "give the same answer"
            else:
                same = "approve the same arguments"
            return f"The votes differ. Everyone who votes must {same}."
        required = self.count.deciders.required
        from_whom = labels.from_whom(self.ruling.needs)
        if required == 1 and not from_whom:
            return ""
        missing = required - len(counted)
        if not counted:
            return f"Needs {missing} {noun}{pluralize(missing)}{from_whom or ', from different people'}."
        if self.has_edit:
            return f"Needs {missing} more {noun}{pluralize(missing)} of the same edit{from_whom}."
        return f"Needs {missing} more {noun}{pluralize(missing)}{from_whom}."

    @property
    def votes(self) -> list[ShownVote]:
        shown = []
        for vote in self._votes:
            counts = vote in self.count.counted
            edited = vote.edited_arguments is not None
            agreed = bool(self.mine and self.mine.answer.substance == vote.answer.substance)
            can_agree = self.may_agree and counts and not (agreed or vote.answer.refuses) and _has_value(vote)
            if edited:
                edit = edit_of(self.item, vote.edited_arguments)
            else:
                edit = []
            if not counts or self._adds_to_the_card(vote):
                shown.append(ShownVote(vote, counts, vote is self.mine, edit, can_agree))
        return shown

    def _adds_to_the_card(self, vote: Vote) -> bool:
        """A plain vote needs no line of its own, which would move the buttons under someone's pointer."""
        has_value = _has_value(vote)
        if vote is self.mine:
            return vote.carried or bool(self.needs) or (has_value and not self.has_decided_value)
        is_named = bool(self.decision and vote.voter in self.decision.by)
        can_clear = self.review.actor.rights.is_admin and vote.user is not None
        return vote.carried or has_value or bool(vote.reason) or not is_named or can_clear

    @cached_property
    def arguments(self) -> values.Arguments | None:
        if (text := self.item.arguments_text) is None:
            return None
        return values.arguments(text)

    @property
    def other_sources(self) -> list[tuple[str, values.Arguments]]:
        return other_sources(self.item.argument_sources)

    @property
    def state_changes(self) -> list[diff.Change]:
        change = self.item.state_change or {}
        answer = self.decision or (self.mine and self.mine.answer)
        if answer and answer.edited_arguments is not None:
            change = state.proposed(change, answer.edited_arguments)
        sides = [{key: entry[side] for key, entry in change.items() if side in entry} for side in ("before", "after")]
        return list(diff.changes(*map(lossless_json.of, sides)))

    @property
    def replaced_values(self) -> list[diff.Change]:
        """Compare the current values with those that the arguments would put in their place."""
        before = self.item.before or {}
        answer = self.decision or (self.mine and self.mine.answer)
        arguments = as_dict(self.item.arguments_after(answer.edited_arguments if answer else None))
        after = {name: arguments.get(name, value) for name, value in before.items()}
        return list(diff.changes(lossless_json.of(before), lossless_json.of(after)))

    @cached_property
    def editor(self) -> Editor | None:
        if not (self.may_agree and (self.is_question or (self.item.editable and Action.APPROVE in self.item.actions))):
            return None
        return Editor.of_vote(self.item, self.mine)


def _has_value(vote: Vote | Decision | None) -> bool:
    return vote is not None and (vote.edited_arguments is not None or vote.payload is not None)


def other_sources(sources: dict[str, str]) -> list[tuple[str, values.Arguments]]:
    """If the agent's accounts of the arguments disagree, give each but the one that counts."""
    if sources_disagree(sources):
        names = [name for name in SOURCES if name in sources]
    else:
        names = []
    return [(name.replace("_", ", "), values.arguments(sources[name])) for name in names[1:]]


class Review:
    def __init__(self, actor: Actor, batch: Batch, parts: Collection[int] = ()) -> None:
        """Read the batch before this reads its votes, so that its version is never newer than what is shown."""
        self.actor = actor
        self.batch = batch
        thread = batch.thread
        self.may_review = actor.rights.reviews(thread.agent)
        items = list(batch.items.all())
        self.numbers_by_call: dict[int | None, list[int]] = defaultdict(list)
        for item in items:
            if item.call_number:
                self.numbers_by_call[item.call_number].append(item.position + 1)
        self.has_url_changed = batch.has_agent_url_changed(thread.agent.url)
        counts = tally.count(items)
        precedents = _precedents(thread, items)
        self.cards = [Card(self, item, counts[item], precedents[item]) for item in items]
        self.drawn_parts = {*parts, next((card.part for card in self.cards if card.to_do), 0)}
        self.barred = any(card.count.deciders.has_asked(actor.rights) for card in self.cards)
        self.undecided = sum(card.decision is None for card in self.cards)
        self.by_rules = sum(any(map(is_a_rule, card.decision.by)) for card in self.cards if card.decision)
        self._able: dict[str, list[Rights]] = {}

    def able_to_approve(self, groups: list[list[str]]) -> list[Rights]:
        if (key := canonical(groups)) not in self._able:
            self._able[key] = able_to_approve(self.batch.thread.agent, groups)
        return self._able[key]

    @property
    def summary(self) -> str:
        actions = Counter(card.status for card in self.cards)
        edits = sum(card.status == Action.APPROVE and card.has_edit for card in self.cards)
        notes: dict[str, str] = {}
        if edits:
            notes[Action.APPROVE] = f" ({edits} edited)"
        parts = [f"{actions[key]} {word}{notes.get(key, '')}" for key, word in _SUMMED_UP.items() if actions[key]]
        if self.undecided:
            parts.append(f"{self.undecided} undecided")
        return ", ".join(parts)

    @property
    def to_approve(self) -> list[Card]:
        """A colleague's edit needs a look, so an item that has one is left out."""
        return [card for card in self._remaining(Action.APPROVE) if card.may_agree and not card.has_edit]

    @property
    def to_reject(self) -> list[Card]:
        return self._remaining(Action.REJECT)

    def _remaining(self, action: Action) -> list[Card]:
        unvoted = (card for card in self.cards if card.may_vote and not (card.decision or card.mine))
        return [card for card in unvoted if action in card.item.actions]


def _precedents(thread: Thread, items: list[Item]) -> dict[Item, list[ToolCall]]:
    """For each item, find the same call's last rejection and last run, and the occurrence that it asks for again."""
    own = [item.call_number for item in items if item.call_number]
    earlier = dict(thread.calls.filter(number__in=own).values_list("number", "earlier"))
    telling = Q(name__in={item.tool for item in items}, status__in=[CallStatus.REJECTED, *_MAY_HAVE_RUN])
    calls = thread.calls.filter(telling | Q(number__in=set(filter(None, earlier.values())))).order_by("number")
    by_number: dict[int | None, ToolCall] = {}
    latest: dict[tuple[Any, ...], ToolCall] = {}
    columns = ("thread", "number", "run_number", "name", "status", "reason", "argument_sources", "edited_arguments")
    for call in calls.only(*columns, "created_at"):
        by_number[call.number] = call
        if call.status == CallStatus.REJECTED or call.status in _MAY_HAVE_RUN:
            for arguments in (call.proposed_arguments, call.arguments):
                latest[call.name, canonical(arguments), call.status == CallStatus.REJECTED] = call
    found = {}
    for item in items:
        alike = [latest.get((item.tool, canonical(item.arguments), rejected)) for rejected in (True, False) if latest]
        again = by_number.get(earlier.get(item.call_number or 0))
        found[item] = list(dict.fromkeys(filter(None, [again, *alike])))
    return found
