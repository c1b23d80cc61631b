"""A call as its chip shows it, with the evidence for its status."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from approvals.agui.protocol import dialects
from approvals.core.calls import NO_RUN, CallStatus, Sign
from approvals.core.masks import Masks
from approvals.core.tools import Description
from approvals.core.votes import Action
from approvals.models import (
    Item,
    Run,
    RunStatus,
    Thread,
    ThreadStatus,
    ToolCall,
)
from approvals.presenting.presenter import masked

from ..display import diff, formats, labels, values
from ..editors.editor import edit_of
from .cards import other_sources
from .revisions import revision

_OF_THE_TOOL = (Sign.PERMIT, Sign.PERMIT_VOIDED, Sign.RECEIPT)
_SIGNS: dict[str, str] = {
    Sign.ANNOUNCED: "The agent proposed the call",
    Sign.ASKED: "The agent asked for approval",
    Sign.ASKED_AGAIN: "The agent had asked about this call before",
    Sign.ASKED_TOO_LATE: "The agent asked only after it had reported a result",
    Sign.RESULT: "The agent reported a result",
    Sign.ERROR: "The agent reported an error",
    Sign.REFUSAL: "The agent reported that it was refused",
    Sign.PLACEHOLDER: "The agent sent a placeholder, which is no result",
    Sign.EARLIER_RESULT: "An earlier result gave way to a later one",
    Sign.RESULT_AGAIN: "The agent reported another result",
    Sign.RESULT_UNDER_NEW_ID: "The agent reported a result for the same call under a new id",
    Sign.CHANGED: "The agent described the call differently",
    Sign.GARBLED: "A piece of the arguments could not be read, or may belong to another call",
    Sign.OMITTED: "The agent left the result out",
    Sign.COVERED: "It was open while the agent asked something that named no call, and that was",
    Sign.UNANSWERED: "The run ended with no result for it",
    Sign.PERMIT: "The guard let the tool start, which used the approval up",
    Sign.RECEIPT: "The tool itself said how it ended",
    Sign.PERMIT_VOIDED: "The guard stopped waiting for the console's answer, and did not start the tool",
    Sign.NO_PERMIT: "The guard had not seen the tool start when the run ended",
    Sign.SENT_AGAIN: "The approval was then sent again",
    Sign.RELEASED: "The console rejected it, to free the thread",
    Sign.WITHDRAWN: "The approval was taken back before the call began",
}
_SIGNS_IN_A_REQUEST = _SIGNS | {
    Sign.ASKED: "The program asked for approval",
    Sign.PERMIT: "The program took the permit to start it, which used the approval up",
    Sign.RECEIPT: "The program said how it ended",
    Sign.PERMIT_VOIDED: "The program said that it would not start it",
    Sign.NO_PERMIT: "It did not start while its approval held",
}
_HINTS_IN_A_REQUEST: dict[str, str] = {
    CallStatus.WAITING: "The program has not begun it yet.",
    CallStatus.RUNNING: "The program has begun it, and has yet to say how it ended.",
}


@dataclass(eq=False)
class Occurrence:
    call: ToolCall
    items: list[Item] = field(default_factory=list)
    deliveries: list[Run] = field(default_factory=list)

    def masked(self, masks: Masks) -> "Occurrence":
        return Occurrence(masked(masks, self.call), [masked(masks, item) for item in self.items], self.deliveries)

    @property
    def evidence(self) -> dict[str, list[dict[str, Any]]]:
        """Give what the agent said `before` the first delivery of a decision, and `after` it."""
        if self.call.run_number == NO_RUN:
            return self._evidence_of_a_request()
        delivered: float
        if self.deliveries:
            delivered = self.deliveries[0].number
        else:
            delivered = math.inf
        sides = defaultdict(list)
        # A permit and its receipt are noted when the console next looks, which may be after the agent's report.
        for entry in sorted(self.call.evidence, key=lambda each: (each["run"], each["kind"] not in _OF_THE_TOOL)):
            shown = _worded(entry, _SIGNS)
            sides["before" if entry["run"] < delivered else "after"].append(shown)
        return sides

    def _evidence_of_a_request(self) -> dict[str, list[dict[str, Any]]]:
        """All but the asking comes after the decision."""
        shown = [_worded(entry, _SIGNS_IN_A_REQUEST) for entry in self.call.evidence]
        return {"before": shown[:1], "after": shown[1:]}


def _worded(entry: dict[str, Any], words: dict[str, str]) -> dict[str, Any]:
    says = words.get(entry["kind"], entry["kind"])
    if entry["source"] == "client":
        says = "The client whose tool it is gave the result"
    if entry["kind"] == Sign.COVERED:
        return {**entry, "says": f"{says} {labels.BADGES[entry['text']][0]}", "text": ""}
    if entry["kind"] == Sign.CONFIRMED:
        says = f"{entry['by']} checked, and recorded that it {'ran' if entry['ran'] else 'did not run'}"
    return {**entry, "says": says}


class ShownCall:
    """A chip. A call that was asked for again is one chip with two attempts, and shows the last one's status."""

    def __init__(self, attempts: list[Occurrence], thread: Thread, masks: Masks, *, for_a_reviewer: bool) -> None:
        true_calls = [each.call for each in attempts]
        attempts = [each.masked(masks) for each in attempts]
        self.has_masks = any(each.call is not true for each, true in zip(attempts, true_calls, strict=True))
        self._masks = masks
        self._thread = thread
        self._for_a_reviewer = for_a_reviewer
        self.attempts = attempts
        self.first = attempts[0].call
        self.call = attempts[-1].call
        # The attempt that people last decided on. One whose approval carried over was not put to them.
        decided = [each for each in attempts if each.items and not each.items[0].carried_from_id]
        if decided:
            self.decided = decided[-1]
        else:
            self.decided = attempts[0]
        self.item = next(iter(self.decided.items), None)

    @property
    def revision(self) -> str:
        deliveries = [(run.pk, run.status) for each in self.attempts for run in each.deliveries]
        decisions = [item.decision for each in self.attempts for item in each.items]
        versions = [(each.call.pk, each.call.version) for each in self.attempts]
        return revision(versions, deliveries, decisions, self.hint, self._masks.state)

    @property
    def _description(self) -> Description:
        return self._masks.description(self.call.name)

    @property
    def title(self) -> str:
        return self._description.title_for(self.call.arguments)

    @property
    def result(self) -> Any:
        return self.call.result_for(a_reviewer=self._for_a_reviewer)

    @property
    def hint(self) -> str:
        """Say why it stands as it does, while other calls are still being decided."""
        if self._thread.current_batch_id is None or self._thread.status == ThreadStatus.BLOCKED:
            return ""
        if self.call.run_number == NO_RUN:
            return _HINTS_IN_A_REQUEST.get(self.call.status, "")
        if self.call.status == CallStatus.WAITING and self.item is None:
            return "Held up by another decision. If it needs approval, the agent will ask about it afterwards."
        if self.call.status == CallStatus.WAITING and self.call.decision and self._is_unsent:
            return "Not sent to the agent yet, so it has not begun."
        batch = self.item and self.item.batch
        is_late = batch and batch.turn == self._thread.turn and dialects.named(batch.dialect).reports_late
        if is_late and self.call.status == CallStatus.UNCONFIRMED and self.call.decision == Action.APPROVE:
            return "This agent may say what ran only after its remaining calls are decided."
        return ""

    @property
    def _is_unsent(self) -> bool:
        return any(run.status == RunStatus.QUEUED for run in self.attempts[-1].deliveries)

    @cached_property
    def arguments(self) -> values.Arguments | None:
        if (text := self.decided.call.arguments_text) is None:
            return None
        return formats.arguments(text, self._description)

    @property
    def other_sources(self) -> list[tuple[str, values.Arguments]]:
        return other_sources(self.decided.call.argument_sources)

    @property
    def edit(self) -> list[diff.Change]:
        edited = self.decided.call.edited_arguments
        if edited is None:
            return []
        return edit_of(self.decided.call, edited)


def summed_up(chips: Iterable[ShownCall]) -> str:
    counts = Counter(chip.call.status for chip in chips)
    return ", ".join(f"{counts[status]} {status.replace('_', ' ')}" for status in CallStatus if counts[status])
