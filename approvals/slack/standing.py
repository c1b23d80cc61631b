"""How a batch and its items stand, as far as a click in Slack depends on it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from approvals.core.calls import CallStatus, sources_disagree
from approvals.core.items import Kind
from approvals.core.masks import Masks
from approvals.core.values import Json, digest
from approvals.core.votes import Action
from approvals.models import Batch, Item, ToolCall
from approvals.presenting.presenter import Presenter, masked
from approvals.review import earlier_calls, revealing, tally
from approvals.review.rules.rule import Then
from approvals.web.display import lossless_json, text

from .blocks import LONGEST_TEXT

TOO_LONG = "its arguments cannot be shown whole here"
MOST_ITEMS = 15  # Each takes three of a message's 50 blocks.

# An earlier call's own arguments and reason stay out, because erasing its thread would not blank them here.
_EARLIER: dict[str, str] = {
    CallStatus.EXECUTED: "has already run",
    CallStatus.FAILED: "has already run, and failed",
    CallStatus.UNCONFIRMED: "may already have run",
    CallStatus.RUNNING: "is already running",
    CallStatus.REJECTED: "was rejected",
    CallStatus.WAITING: "is waiting too",
}


def warnings_of(batch: Batch) -> list[str]:
    """List what a reviewer must have read before they decide any of the batch."""
    thread = batch.thread
    warnings = []
    if thread.said_no:
        warnings.append("Someone has said no since the last message, so this may no longer be wanted.")
    if batch.has_agent_url_changed(thread.agent.url):
        warnings.append("The agent's address was changed after it asked. Your decisions will go to the new address.")
    if thread.needs_attention:
        warnings.append("This thread has a warning. Read it in the console first.")
    return warnings


@dataclass
class Standing:
    """This is one true item of an open batch."""

    item: Item
    count: tally.Tally
    masks: Masks
    earlier: list[ToolCall]
    decided_elsewhere_at: datetime | None

    @classmethod
    def of(cls, batch: Batch, items: list[Item]) -> list["Standing"]:
        counts = tally.count(items)
        earlier = earlier_calls.of(items)
        elsewhere = earlier_calls.last_decided_elsewhere(items)
        masks = Presenter().masks(batch.thread_id)
        return [cls(item, counts[item], masks, earlier[item], elsewhere.get(item)) for item in items]

    @cached_property
    def shown(self) -> Item:
        return masked(self.masks, self.item)

    @property
    def version(self) -> str:
        """It changes with whatever could change a reviewer's mind. A colleague's plain approval does not."""
        telling = [
            vote.pk.hex for vote in self.count.counted if vote.answer.refuses or vote.edited_arguments is not None
        ]
        around_it = [str(self.decided_elsewhere_at), warnings_of(self.item.batch)]
        return digest([self.item.pk.hex, sorted(telling), around_it])[-12:]

    @property
    def _edit(self) -> Json | None:
        return self.count.decision.edited_arguments if self.count.decision else None

    @property
    def about_earlier_calls(self) -> list[str]:
        what = "The same call"
        if subject := self.masks.description(self.item.tool).subject:
            what = f"Another call for the same {' and '.join(subject)}"
        statuses = {call.status for call in self.earlier}
        return [f"⚠ {what} {words}." for status, words in _EARLIER.items() if status in statuses]

    @cached_property
    def literal(self) -> str:
        """Give the arguments and what goes with them, masked. It is empty if they do not fit, or are unclear."""
        shown = self.shown
        if not shown.arguments_text or len(shown.arguments_text) > 2 * LONGEST_TEXT:
            return ""
        try:
            arguments = lossless_json.read(shown.arguments_text)
        except ValueError:
            return ""
        if any(isinstance(part, lossless_json.Object) and part.repeated for part, _ in lossless_json.walk(arguments)):
            return ""
        parts = [lossless_json.written(arguments)]
        edit = self.masks.arguments(self._edit, shown.tool)
        more = {
            "As edited, it would run with:": edit,
            "It would replace:": shown.before,
            "The agent adds:": shown.facts,
        }
        for heading, value in more.items():
            if value is not None:
                parts += [heading, lossless_json.written(lossless_json.of(value))]
        whole = text.escaped("\n".join(parts))
        return whole if len(whole) <= LONGEST_TEXT else ""

    @property
    def why_unreadable(self) -> str:
        """Say why a reader of the message cannot tell what would run, as the end of a sentence."""
        item = self.item
        if item.kind == Kind.QUESTION or Action.APPROVE not in item.actions:
            return "it is a question"
        if not item.tool or sources_disagree(item.argument_sources):
            return "it is not clear what would run"
        if not self.literal:
            return TOO_LONG
        if revealing.hidden_since(self.masks, item, self.count.counted):
            return "a mask covers a part of its arguments"
        return ""

    @property
    def why_not_here(self) -> str:
        """Say why it cannot be approved in Slack, as the end of a sentence."""
        if self.count.deciders.needs.people_only:
            return "a rule takes approvals only there"
        if any(vote.edited_arguments is not None for vote in self.count.counted):
            return self.why_unreadable or "a reviewer has edited it"
        return self.why_unreadable

    @property
    def says_yes(self) -> bool:
        return self.count.decision is not None and not self.count.decision.refuses

    @property
    def is_for_reviewers_to_approve(self) -> bool:
        ruling = self.count.deciders.ruling
        return ruling.then != Then.REJECT and not ruling.is_for_requester

    @property
    def refusal(self) -> Action | None:
        """Give the no that it takes."""
        return next((action for action in (Action.REJECT, Action.CANCEL) if action in self.item.actions), None)
