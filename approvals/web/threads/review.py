"""An open batch, as one person sees it."""

from collections import Counter, defaultdict
from collections.abc import Collection

from approvals.access import Actor, Rights
from approvals.core.values import canonical
from approvals.core.votes import Action, is_a_rule
from approvals.models import Batch, Item
from approvals.presenting.presenter import Presenter
from approvals.review import earlier_calls, revealing, tally
from approvals.review.deciders import able_to_approve

from . import background
from .cards import Card

_SUMMED_UP = {
    Action.APPROVE: "approve",
    Action.RESPOND: "answer",
    Action.REJECT: "reject",
    Action.CANCEL: "cancel",
    Action.EXPIRE: "expired",
}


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
        votes = {item: count.counted + count.discounted for item, count in counts.items()}
        self.presenter = Presenter()
        self.masks = self.presenter.masks(thread.pk)
        to_reveal = set(revealing.still_to_reveal(actor, self.masks, votes))
        self.cards = [Card(self, item, counts[item], must_reveal=item in to_reveal) for item in items]
        self.drawn_parts = {*parts, next((card.part for card in self.cards if card.to_do), 0)}
        if actor.rights.reads(thread.agent):
            self._add_background(dict(zip(items, self.cards, strict=True)))
        self.barred = any(card.count.deciders.has_asked(actor.rights) for card in self.cards)
        self.undecided = sum(card.decision is None for card in self.cards)
        self.by_rules = sum(any(map(is_a_rule, card.decision.by)) for card in self.cards if card.decision)
        self._able: dict[str, list[Rights]] = {}

    def _add_background(self, cards: dict[Item, Card]) -> None:
        earlier = earlier_calls.of(cards)
        results = background.results_about(self.batch.thread, [item for item in cards if cards[item].is_drawn])
        self.presenter.load(call.thread_id for calls in earlier.values() for call in calls)
        for item, card in cards.items():
            shown = {call: self.presenter.shown(call) for call in earlier[item]}
            card.earlier_calls = background.told_of(item, shown, card.description)
            related = self.presenter.all_shown(results.get(item, ()))
            card.results = [background.as_beside(self.masks, call, item.tool) for call in related]

    def able_to_approve(self, groups: list[list[str]]) -> list[Rights]:
        if (key := canonical(groups)) not in self._able:
            self._able[key] = able_to_approve(self.batch.thread.agent, groups)
        return self._able[key]

    @property
    def earlier_calls_revision(self) -> str:
        """It changes when a card has news of another call."""
        return "".join(dict.fromkeys(card.earlier_calls_revision for card in self.cards))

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
        return [card for card in self._remaining(Action.APPROVE) if card.may_agree and not card.needs_a_look]

    @property
    def left_out_of_remaining(self) -> list[int]:
        return [card.number for card in self._remaining(Action.APPROVE) if card.may_agree and card.needs_a_look]

    @property
    def to_reject(self) -> list[Card]:
        return self._remaining(Action.REJECT)

    def _remaining(self, action: Action) -> list[Card]:
        unvoted = (card for card in self.cards if card.may_vote and not (card.decision or card.mine))
        return [card for card in unvoted if action in card.item.actions]
