"""Microsoft Agent Framework workflows, which ask through `request_info` and keep a pause apart from the history."""

from collections.abc import Sequence
from typing import Any, ClassVar

from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_dicts, as_text

from .agent_framework import Family, details
from .base import Pause


class AgentFrameworkWorkflow(Family):
    name = "agent-framework-workflow"
    title = "Microsoft Agent Framework workflow"
    limits = (
        "Edits are not offered, because the original arguments would run.",
        "Cancelling a call is sent as a rejection.",
        "A pause survives a restart only if the workflow keeps checkpoints, under a fixed authorization scope.",
    )
    helper_names = frozenset({"request_info"})
    signal_names = frozenset({"request_info", "WorkflowInterruptEvent"})
    refusal_codes: ClassVar = {
        "WORKFLOW_RESUME_NOT_FOUND": Stall.FORGOTTEN,
        "WORKFLOW_CHECKPOINT_LOAD_FAILED": Stall.FORGOTTEN,
        "WORKFLOW_RESUME_INVALID": Stall.INVALID,
        "WORKFLOW_RESUME_INVALID_RESPONSE": Stall.INVALID,
        "WORKFLOW_RESUME_MISSING_INTERRUPT": Stall.HELD,
        "WORKFLOW_RESUME_REQUIRED": Stall.HELD,
    }
    cancels = False
    rejecting_frees = True

    def recognises(self, pause: Pause) -> bool:
        return any("request_id" in details(interrupt) for interrupt in pause.interrupts)

    def guarded_call(self, name: str, arguments: Any) -> str | None:
        if name == "request_info" and "request_id" in as_dict(arguments):
            return as_text(as_dict(arguments, "data", "function_call").get("call_id"))
        return None

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        item.editable = False
        item.edit_schema = None
        if item.kind == Kind.QUESTION:
            item.facts = details(interrupt).get("data")
        return item

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # With a history, a cancelled question starts the workflow over.
        if any(entry["status"] == "cancelled" for entry in as_dicts(request["resume"])):
            request["messages"] = []
        for answer in answers:
            checkpoint = as_dict(answer.item.metadata, "agent_framework").get("checkpoint_id")
            # A close must not rewind the workflow: it would report as rejected a call that may since have run.
            if checkpoint and answer.decision == answer.item.decision:
                request["forwardedProps"] = {**as_dict(request["forwardedProps"]), "checkpoint_id": checkpoint}

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        # A new workflow, handed answers that it never asked for, fails before it announces its first step.
        if at_once and (code, message) == ("RuntimeError", "Workflow execution failed."):
            return Stall.FORGOTTEN
        return super().refusal(code, message)
