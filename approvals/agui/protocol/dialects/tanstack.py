"""TanStack AI, which keeps nothing between runs and marks its results in their metadata."""

from collections.abc import Sequence
from typing import Any

from approvals.core.calls import Sign
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_text

from .approval_form import accepts, edit_schema
from .base import Dialect, Pause, about_call, paused_run_id

_BINDING = "tanstack:interruptBinding"
# These codes are too common to trust from an agent that may be anything else, so they are not `refusal_codes`.
_REFUSALS = {
    **dict.fromkeys(("invalid-payload", "invalid-edited-args", "invalid-tool-output"), Stall.INVALID),
    **dict.fromkeys(("stale", "expired", "unknown-interrupt"), Stall.FORGOTTEN),
    "incomplete-batch": Stall.HELD,
}


class TanStack(Dialect):
    name = "tanstack"
    title = "TanStack AI"
    limits = (
        "It runs the tools again if it gets the same resume twice, so one that may have arrived is never sent again.",
        "A reviewer's reason reaches the model in the next turn, or at once if the tool's approvalSchema takes one.",
        "When it wants the result of a chat application's own tool, reviewers get that as a question.",
        "It sends results out of order, which the console notes on each thread. That does no harm.",
    )

    def recognises(self, pause: Pause) -> bool:
        return any(_BINDING in as_dict(interrupt, "metadata") for interrupt in pause.interrupts)

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        about_call(item, item.call_id, item.metadata.get("toolName"), item.metadata.get("input"))
        if item.metadata.get("kind") != "approval":
            return item
        if item.message == f"Approval required to run {item.tool}":  # The card says as much.
            item.message = ""
        schema = as_dict(item.response_schema)
        if item.kind == Kind.QUESTION and all(accepts(schema, each) for each in ({"approved": True}, _rejection(""))):
            item.kind = Kind.APPROVAL
            item.edit_schema = edit_schema(schema, "approved")
            item.editable = item.edit_schema is not None
            item.answer_format = {"flag": "approved", "reason_in_payload": True}
        return item

    def payload(self, answer: Answer) -> Any:
        if answer.item.answer_format.get("reason_in_payload") and answer.decision.refuses:
            return _rejection(answer.decision.reason)
        return super().payload(answer)

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        request["parentRunId"] = paused_run_id(request)

    def metadata_meaning(self, metadata: Json) -> Sign | None:
        marks = as_dict(metadata, "tanstack")
        if as_text(marks.get("toolResultOutcome")) in ("denied", "cancelled"):
            return Sign.REFUSAL
        if marks.get("state") == "output-error":
            return Sign.ERROR
        return None

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        if at_once:
            return _REFUSALS.get(code)
        return None


def _rejection(reason: str) -> Json:
    """The model gets the `payload` of a rejection as the call's result."""
    return {"approved": False, "payload": {"reason": reason or "This call was rejected."}}
