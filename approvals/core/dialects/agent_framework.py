"""Microsoft Agent Framework. Its releases are told apart by the shape of the interrupt, never by its id."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, ClassVar

from ..calls import Sign
from ..items import Answer, Item, Kind
from ..runs import Stall
from ..values import Json, as_dict, as_dicts, as_text, dumps
from ..votes import Action
from .base import Aftermath, Dialect, Hold, Pause, about_call, wording

_REQUEST = "function_approval_request"


def _details(interrupt: Json) -> Json:
    return as_dict(interrupt, "metadata", "agent_framework")


def _function_call(interrupt: Json) -> Json:
    return as_dict(_details(interrupt), "function_call") or as_dict(interrupt, "value", "function_call")


def _asks(pause: Pause) -> bool:
    return bool(pause.signalled(_REQUEST)) or any(map(_function_call, pause.interrupts))


class _Family(Dialect):
    helper_names = frozenset({"confirm_changes"})
    signal_names = frozenset({_REQUEST})
    wordings: ClassVar = {
        Sign.REFUSAL: wording("Error: Tool call invocation was rejected by user."),
        Sign.PLACEHOLDER: wording(
            "Tool execution skipped - user provided follow-up message",
            "Tool execution skipped - assistant continued before the tool result was available.",
            "Tool execution skipped - conversation continued before the tool result was available.",
            "Tool execution skipped - conversation ended before the tool result was available.",
        ),
        Sign.ERROR: wording(
            "Error: Tool call invocation failed.",
            "Error: Function invocation limit reached before the deferred tool could run.",
            "Error: Tool execution was aborted by middleware before a result was produced.",
            prefixes=[
                "Error: Function failed.",
                "Error: Argument parsing failed.",
                "Error: Tool execution was aborted before a result was produced.",
            ],
        ),
    }
    refusal_codes: ClassVar = {
        "APPROVAL_RESUME_NOT_FOUND": Stall.FORGOTTEN,
        "APPROVAL_RESUME_INVALID": Stall.INVALID,
        "APPROVAL_RESUME_INVALID_RESPONSE": Stall.INVALID,
        "APPROVAL_TOOL_UNAVAILABLE": Stall.INVALID,
        "APPROVAL_INVOCATION_DISABLED": Stall.INVALID,
        "APPROVAL_RESUME_MISSING_INTERRUPT": Stall.HELD,
        "APPROVAL_RESUME_REQUIRED": Stall.HELD,
    }
    flag = "approved"

    def guarded_call(self, name: str, arguments: Any) -> str | None:
        if name == "confirm_changes" and (not arguments or "function_call_id" in as_dict(arguments)):
            return as_text(as_dict(arguments).get("function_call_id"))
        return None

    def items(self, pause: Pause) -> list[Item]:
        listed = super().items(pause)
        ids = {name for item in listed for name in (item.interrupt_id, item.call_id) if name}
        order: dict[str, int] = {}
        missing = []
        for event in pause.signalled(_REQUEST):
            request = as_dict(event, "value")
            item = self.item({"id": request.get("id"), "value": request})
            item.interrupt_id = item.interrupt_id or item.call_id
            if not {item.interrupt_id, item.call_id} & ids and item.call_id not in order:
                item.listed = False
                missing.append(item)
            order.setdefault(item.call_id, len(order))
        return sorted(listed + missing, key=lambda item: order.get(item.call_id, len(order))) if missing else listed

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        if call := _function_call(interrupt):
            about_call(item, call.get("call_id"), call.get("name"), call.get("arguments"))
            if item.response_schema is None:
                item.kind, item.answer_format, item.free_form = Kind.APPROVAL, {"flag": self.flag}, False
            item.facts = None
        return item

    def refusal(self, code: str, message: str) -> Stall | None:
        if code == "APPROVAL_RESUME_INVALID" and "authority has expired" in message:
            return Stall.FORGOTTEN
        return super().refusal(code, message)


class AgentFramework(_Family):
    name = "agent-framework"
    title = "Microsoft Agent Framework 1.2 and later"
    limits = (
        "From 1.4.0, a batch that mixes approvals with refusals runs nothing. The reask recovery gets it through, "
        "if the model repeats the calls.",
        "The host forgets a pause after 24 hours, and when it restarts.",
        "A resume cannot carry a reviewer's reason. The model reads it in the history of the next turn.",
    )
    known_faults: ClassVar = {
        Stall.REISSUED: "This is a known fault of Microsoft Agent Framework 1.4.0 to 1.8.1 "
        "(microsoft/agent-framework#9552). Setting `recovery: automatic` on the agent handles it. On the host, "
        "1.2.2 and 1.3.0 finish a mixed batch, and so does an agent inside a one-node workflow.",
    }
    lifetime = timedelta(hours=24)
    rejecting_frees = True

    def recognises(self, pause: Pause) -> bool:
        return _asks(pause)

    def hold(self, aftermath: Aftermath) -> Hold | None:
        reissued, decided = aftermath.reissued, aftermath.decided
        if aftermath.fresh or not reissued or not aftermath.answers:
            return None
        # The approval middleware asks one batch at a time, and then holds the refused call and all that followed.
        first = min(item.batch_number for item in reissued)
        approved = any(item.decision and item.decision.action == Action.APPROVE for item in decided)
        if approved and all(item.decision and item.decision.refuses for item in reissued):
            return Hold(Stall.REISSUED, [item for item in decided if item.batch_number >= first])
        return None


class AgentFramework10(_Family):
    name = "agent-framework-1.0"
    title = "Microsoft Agent Framework 1.0.1"
    limits = (
        "A resume takes effect for its first answer only. The resend_remaining recovery delivers the others.",
        "Edits are not offered, and a cancel is sent as a rejection.",
    )
    known_faults: ClassVar = {
        Stall.PARTIAL: "This is a known fault of Microsoft Agent Framework 1.0.1 (microsoft/agent-framework#7569). "
        "Setting `recovery: automatic` on the agent handles it.",
    }
    flag = "accepted"
    cancels = False
    rejecting_frees = True

    def recognises(self, pause: Pause) -> bool:
        schemas = [as_dict(interrupt, "responseSchema", "properties") for interrupt in pause.interrupts]
        return _asks(pause) and any("accepted" in schema and "approved" not in schema for schema in schemas)

    def hold(self, aftermath: Aftermath) -> Hold | None:
        if aftermath.fresh or aftermath.reissued or len(aftermath.answers) < 2:
            return None
        # The first answer is always taken, but a rejection need not leave a trace.
        first = aftermath.answers[0]
        held = [answer.item for answer in aftermath.unanswered if not (answer is first and first.decision.refuses)]
        return Hold(Stall.PARTIAL, held) if held else None


class AgentFrameworkPreview(_Family):
    name = "agent-framework-preview"
    title = "Microsoft Agent Framework before 1.0"
    limits = (
        "1.0.0b260304 acts on the first answer of a batch only, and no recovery is safe.",
        "An approved hosted tool never reaches its runtime, and is reported as failed.",
        "Edits are not offered, and a cancel is sent as a rejection.",
    )
    known_faults: ClassVar = {
        "interrupt_missing": "This is a known fault of Microsoft Agent Framework 1.0.0b260304 "
        "(microsoft/agent-framework#4590).",
        "approval_unconfirmed": "Microsoft Agent Framework 1.0.0b260304 acts on the first answer of a batch only "
        "(microsoft/agent-framework#4590). No recovery is safe on it, so upgrade the host.",
        "tool_failed": "If this is a hosted tool: Microsoft Agent Framework 1.0.0rc5 tries it locally, and it never "
        "reaches the runtime that owns it (microsoft/agent-framework#6652). Upgrade the host.",
    }
    flag = "accepted"
    cancels = False

    def recognises(self, pause: Pause) -> bool:
        return _asks(pause) and not pause.finished.get("outcome")

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # These releases refuse a resume list. They read trailing tool messages instead.
        del request["resume"]
        by_call = {answer.item.call_id or answer.item.interrupt_id: answer for answer in answers}
        request["messages"] += [
            {"id": f"{request['runId']}-{position}", "role": "tool", "toolCallId": call_id, "content": content}
            for position, (call_id, answer) in enumerate(by_call.items())
            for content in [dumps(self.entry(answer).get("payload", {"accepted": False}))]
        ]


class AgentFrameworkWorkflow(_Family):
    name = "agent-framework-workflow"
    title = "Microsoft Agent Framework workflow"
    limits = (
        "Edits are not offered, because the original arguments would run.",
        "Cancelling a call is sent as a rejection.",
        "A pause survives a restart only if the workflow keeps checkpoints.",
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
        return any("request_id" in _details(interrupt) for interrupt in pause.interrupts)

    def guarded_call(self, name: str, arguments: Any) -> str | None:
        if name == "request_info" and "request_id" in as_dict(arguments):
            return as_text(as_dict(arguments, "data", "function_call").get("call_id"))
        return None

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        item.editable, item.edit_schema = False, None
        if item.kind == Kind.QUESTION:
            item.facts = _details(interrupt).get("data")
        return item

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # With a history, a cancelled question starts the workflow over.
        if any(entry["status"] == "cancelled" for entry in as_dicts(request["resume"])):
            request["messages"] = []
        for answer in answers:
            if checkpoint := as_dict(answer.item.metadata, "agent_framework").get("checkpoint_id"):
                request["forwardedProps"] = {**as_dict(request["forwardedProps"]), "checkpoint_id": checkpoint}
