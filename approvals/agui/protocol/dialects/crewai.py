"""CrewAI flows with `@human_feedback`, which pause once for everything and take one word as the answer."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_json_text, as_text

from .base import ON_INTERRUPT, ConflictingAnswers, Dialect, Pause, Unanswerable, merge_entries
from .client_guards import props_at

_REASON = "crewai:human_feedback"
# Only these words are surely about the proposal. A "yes" or a "cancel" may answer a question that is put either way.
_APPROVING = ("approve", "approved", "accept", "accepted")
_REJECTING = ("reject", "rejected", "deny", "denied", "decline", "declined")


class CrewAI(Dialect):
    name = "crewai"
    title = "CrewAI"
    limits = (
        "A flow takes one answer for all of its calls, so they are approved together or rejected together.",
        "It has no safe way to cancel. If the flow's two outcomes are words such as approved and rejected, a cancel "
        "is sent as a rejection. With other words nothing is sent, unless the answer templates say which is which.",
        "A model reads the answer and picks the outcome. A reviewer's reason is left out, so that it cannot sway that.",
        "Edits are not offered.",
    )
    signal_names = frozenset({ON_INTERRUPT})
    refusal_codes: ClassVar = {"AGUI_CREWAI_NO_PENDING_FEEDBACK": Stall.FORGOTTEN}
    cancels = False

    def recognises(self, pause: Pause) -> bool:
        return any(interrupt.get("reason") == _REASON for interrupt in _interrupts(pause))

    def items(self, pause: Pause) -> list[Item]:
        items = []
        background = pause.background
        for interrupt in _interrupts(pause):
            item = self.item(interrupt)
            item.facts = as_dict(item.metadata, "crewai").get("output")
            # The flow does not say what it pauses for. Calls that the agent has since spoken after are not it.
            calls = [call for call in background.last_calls if call.name not in background.client_tools]
            if words := _yes_and_no(item):
                item.kind = Kind.APPROVAL
                item.answer_format = {"flag": "", "words": words}
            if calls and (words or background.has_templates):
                together = f"One answer covers all {len(calls)} calls: approve them all, or reject them all."
                message = "\n\n".join(filter(None, [item.message, together * (len(calls) > 1)]))
                items += [replace(item, call_id=call.call_id, message=message) for call in calls]
            else:
                items.append(item)
        return items

    def takes_template(self, item: Item) -> bool:
        return True

    def answer_key(self, item: Item) -> Hashable:
        return item.interrupt_id, item.call_id

    def payload(self, answer: Answer) -> Any:
        if words := answer.item.answer_format.get("words"):
            return words["no" if answer.decision.refuses else "yes"]
        return super().payload(answer)

    def entry(self, answer: Answer) -> Json:
        entry = super().entry(answer)
        # A cancel reaches the flow as empty feedback, which takes its default outcome, or else its first.
        if answer.decision.refuses and not as_json_text(entry.get("payload")).strip():
            raise Unanswerable("this flow would take a cancel for its first outcome, which may be a yes")
        return entry

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        if len({answer.decision.says_no for answer in answers}) > 1:
            raise ConflictingAnswers("This agent takes one answer for all of these calls. Approve all, or reject all.")
        if len(answers) > 1 and any(answer.decision.edited_arguments is not None for answer in answers):
            raise ConflictingAnswers("This agent takes one answer for all of these calls, so none can be edited.")
        merge_entries(request)

    def cancel_approves(self, item: Item) -> bool:
        return "crewai" in item.metadata

    def resuming_props(self, props: Any) -> Iterable[str]:
        # A flow goes on from a checkpoint that it is given, and so may run a call again.
        paths = [(*within, key) for within in ((), ("crewai",)) for key in ("restorefrom", "checkpointid")]
        return [name for path in paths for name in props_at(props, *path)]


def _interrupts(pause: Pause) -> list[Json]:
    """By default the whole interrupt comes only as the value of an event."""
    return pause.interrupts or [as_dict(event, "value") for event in pause.signalled(ON_INTERRUPT)[-1:]]


def _yes_and_no(item: Item) -> Json | None:
    """Give the flow's two outcomes, if one plainly approves and the other plainly rejects."""
    outcomes = as_dict(item.response_schema).get("enum")
    if not isinstance(outcomes, list) or len(outcomes) != 2:
        return None
    yes, no = ([each for each in outcomes if as_text(each).lower() in words] for words in (_APPROVING, _REJECTING))
    if yes and no:
        return {"yes": yes[0], "no": no[0]}
    return None
