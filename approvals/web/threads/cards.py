"""One item of an open batch, as one person sees it."""

import operator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, Protocol

from approvals.access import Actor, Rights
from approvals.agui.protocol import dialects, state
from approvals.core.calls import SOURCES, sources_disagree
from approvals.core.items import Kind
from approvals.core.masks import Masks
from approvals.core.values import as_dict
from approvals.core.votes import Action, Decision
from approvals.models import Batch, Item, ToolCall, Vote
from approvals.presenting.presenter import Presenter, masked_record
from approvals.review import revealing, submit, tally
from approvals.review.items import core_item
from approvals.review.rules.rule import Then
from approvals.review.rulings import ItemRuling

from ..display import diff, formats, lossless_json, values
from ..display.needs import still_needed
from ..editors.editor import Editor, edit_of, edit_or_answer
from . import background
from .background import EarlierCall
from .revisions import revision

CARDS_PER_PART = 50  # Of a large batch, only the parts near the reviewer are drawn in full.


@dataclass(frozen=True)
class ShownVote:
    vote: Vote
    counts: bool
    is_mine: bool
    edit: list[diff.Change]
    can_agree: bool


class OpenBatch(Protocol):
    """This is what a card needs to know of the batch around it."""

    actor: Actor
    batch: Batch
    cards: list["Card"]
    drawn_parts: set[int]
    numbers_by_call: dict[int | None, list[int]]
    presenter: Presenter
    masks: Masks

    def able_to_approve(self, groups: list[list[str]]) -> list[Rights]: ...


class Card:
    """It takes a true item and its tally, and holds only what is masked."""

    def __init__(self, review: OpenBatch, item: Item, count: tally.Tally, *, must_reveal: bool) -> None:
        self.review = review
        self.count = count
        self.must_reveal = must_reveal  # This person cannot say yes before they have revealed it.
        self.earlier_calls: list[EarlierCall] = []
        self.results: list[ToolCall] = []
        self.number = item.position + 1
        self.description = review.masks.description(item.tool)

        votes = sorted(count.counted + count.discounted, key=lambda vote: vote.pk)
        for vote in votes:
            vote.item = item
        self._hides_a_part = partial(revealing.hidden_since, review.masks, item, votes)
        self._votes = review.presenter.all_shown(votes)
        self.item = review.presenter.shown(item)
        self.decision = count.decision and Decision(**masked_record(review.masks, asdict(count.decision), item.tool))
        self.has_masks = self.item is not item or any(map(operator.is_not, self._votes, votes))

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
        others = [vote for vote in self.count.counted if vote.user and vote != self.mine]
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
        review = self.review
        if not self.is_drawn:
            return revision(self.item.pk, self.status, self.mine and self.mine.action, self.to_do, review.masks.state)
        shown = (review.masks.state, self.must_reveal, self.earlier_calls_revision, [call.pk for call in self.results])
        votes = [(vote.pk, vote in self.count.counted) for vote in self._votes]
        rights = (self.may_vote, self.may_agree, self.count.deciders.required, review.actor.rights.is_admin, self.sends)
        return revision(self.item.pk, self.decision, votes, shown, rights, self.ruling, self.has_too_few_approvers)

    @property
    def earlier_calls_revision(self) -> str:
        if not self.earlier_calls:
            return ""
        return revision([(each.call.pk, each.call.status, each.call.decision) for each in self.earlier_calls])

    @property
    def is_a_repeat(self) -> bool:
        return any(each.needs_a_look for each in self.earlier_calls)

    @property
    def needs_a_look(self) -> bool:
        """Say whether it must be approved by itself, and not with all that remain."""
        return self.has_edit or self.must_reveal or self.is_a_repeat

    @property
    def results_with_gists(self) -> list[tuple[ToolCall, str]]:
        return [(call, background.gist_of(call)) for call in self.results]

    @property
    def _arguments_to_run(self) -> Any:
        answer = self.decision or (self.mine and self.mine.answer)
        return self.item.arguments_after(answer.edited_arguments if answer else None)

    @property
    def title(self) -> str:
        """It is empty unless an admin has written one."""
        return self.description.title_for(self._arguments_to_run)

    @property
    def hides_a_part(self) -> bool:
        return self._hides_a_part() is not None

    @property
    def reason_for_review(self) -> str:
        return str(self.review.masks.reported(self.ruling.reason_for_review))

    @property
    def unlike_a_result(self) -> tuple[ToolCall, list[diff.Change]] | None:
        """Give the latest result of another tool about its subject, if the arguments differ from that."""
        latest = next((call for call in self.results if call.name != self.item.tool), None)
        if latest is None or self.item.before:
            return None
        changes = background.differences(self._arguments_to_run, latest, self.description)
        return (latest, changes) if changes else None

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
        return still_needed(self.item, self.count)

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
        return formats.arguments(text, self.description)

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
        arguments = as_dict(self._arguments_to_run)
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
