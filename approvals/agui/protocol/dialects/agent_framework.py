"""Microsoft Agent Framework. Its releases are told apart by the shape of the interrupt, never by its id."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, ClassVar

from approvals.core.calls import Sign
from approvals.core.items import Answer, Item, Kind
from approvals.core.limits import Limits
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_dicts, as_text, content_text, dumps, parsed, readable
from approvals.core.votes import Action

from .base import (
    SOME_RESULTS,
    Aftermath,
    Dialect,
    Hold,
    Pause,
    about_call,
    append_tool_message,
    has_an_exact_schema,
    wording,
)
from .client_guards import commands, props_at

_REQUEST = "function_approval_request"
_STEP_STATUSES = ("enabled", "disabled")
# What `APPROVAL_RESUME_INVALID` says to an answer, and to a cancel, that come after the approval has expired.
_EXPIRED = ("Approval authority has expired", "Approval cancellation conflicts with the retained terminal decision")


def details(interrupt: Json) -> Json:
    return as_dict(interrupt, "metadata", "agent_framework")


def _function_call(interrupt: Json) -> Json:
    return as_dict(details(interrupt), "function_call") or as_dict(interrupt, "value", "function_call")


def _asks(pause: Pause) -> bool:
    return bool(pause.signalled(_REQUEST)) or any(map(_function_call, pause.interrupts))


def _confirms_changes(interrupt: Json) -> bool:
    """Say whether it asks about a predicted change whose tool has no gate, so the host holds no approval for it."""
    return "confirmation_tool_call_id" in details(interrupt)


def _flag(interrupt: Json) -> str | None:
    """The schema lists the tool's own arguments beside the flag, so a name alone does not say which is the flag."""
    schema = as_dict(interrupt, "responseSchema")
    declared = [name for name in ("approved", "accepted") if name in as_dict(schema, "properties")]
    if schema.get("required") == ["accepted"]:
        return "accepted"
    return next(iter(declared), None)


def _steps(arguments: Any) -> list[Json]:
    """Give the arguments' steps, if they are ones that the host can take back with a status each."""
    steps = as_dict(arguments).get("steps")
    usable = [step for step in as_dicts(steps) if "description" in step and step.get("status") in _STEP_STATUSES]
    if usable == steps:
        return usable
    return []


class Family(Dialect):
    """What all its releases and set-ups share."""

    helper_names = frozenset({"confirm_changes"})
    signal_names = frozenset({_REQUEST})
    wordings: ClassVar = {
        Sign.REFUSAL: wording(
            "Error: Tool call invocation was rejected by user.",
            patterns=[r'"?Tool call invocation rejected\.(?: .*|")?'],  # On .NET, the reason follows.
        ),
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
        requests = [as_dict(event, "value") for event in pause.signalled(_REQUEST)]
        by_id = {as_text(request.get("id")): request for request in requests}
        by_call = {as_text(as_dict(request, "function_call").get("call_id")): request for request in requests}
        listed = []
        for interrupt in pause.interrupts:
            own_id = as_text(interrupt.get("id"))
            call_id = as_text(interrupt.get("toolCallId"))
            if call_id and call_id not in pause.helpers:
                request = by_call.get(call_id)
            elif own_id:
                request = by_call.get(own_id) or by_id.get(own_id)
            else:
                request = None
            # An interrupt that does not describe its call leaves that to the event that announced it.
            bare = request and not _function_call(interrupt)
            listed.append(self.item({**interrupt, "value": request} if bare else interrupt))

        seen = {name for item in listed for name in (item.interrupt_id, item.call_id) if name}
        order: dict[str, int] = {}
        missing = []
        for request in requests:
            item = self.item({"id": request.get("id"), "value": request})
            item.interrupt_id = item.interrupt_id or item.call_id
            item.listed = False
            if (name := item.call_id or item.interrupt_id) not in seen:
                seen.add(name)
                missing.append(item)
            order.setdefault(item.call_id, len(order))
        if missing:
            return sorted(listed + missing, key=lambda item: order.get(item.call_id, len(order)))
        return listed

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        if call := _function_call(interrupt):
            about_call(item, call.get("call_id"), call.get("name"), call.get("arguments"))
            item.kind = Kind.APPROVAL
            item.free_form = False
            item.facts = None
        elif item.kind == Kind.APPROVAL and has_an_exact_schema(item):  # A workflow's own question guards no call.
            item.kind = Kind.QUESTION
            item.answer_format = {}
            item.editable = False
            item.edit_schema = None
        if item.kind == Kind.APPROVAL:
            # A `reason` in its schema is the tool's own argument, which a reviewer's reason would overwrite.
            item.answer_format = {"flag": _flag(interrupt) or self.flag}
        if _confirms_changes(interrupt):
            item.answer_format["steps"] = True
            if _steps(item.arguments):
                fixed = {name: {"const": value} for name, value in item.arguments.items()}
                editable = {**fixed, "steps": as_dict(item.response_schema, "properties", "steps")}
                item.editable = True
                item.edit_schema = {"properties": editable, "required": list(fixed), "additionalProperties": False}
        return item

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # It lists a confirmation as an interrupt, yet takes the answer only as the helper call's result.
        for answer, entry in zip(answers, list(request["resume"]), strict=True):
            if answer.item.answer_format.get("steps"):
                request["resume"].remove(entry)
                accepted = not answer.decision.refuses
                if accepted:
                    steps = _steps(answer.arguments)
                else:
                    steps = []
                append_tool_message(request, answer.item.interrupt_id, dumps({"accepted": accepted, "steps": steps}))
        if not request["resume"]:
            del request["resume"]

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        if code == "APPROVAL_RESUME_INVALID" and any(words in message for words in _EXPIRED):
            return Stall.FORGOTTEN
        return super().refusal(code, message)

    def echoed(self, answer: Any) -> Any:
        # It hands an answer back under its own name for the flag, and with the steps that it confirms.
        if "accepted" not in as_dict(answer):
            return answer
        return {"approved" if key == "accepted" else key: value for key, value in answer.items() if key != "steps"}

    def resuming_props(self, props: Any) -> Iterable[str]:
        # A workflow goes on from a checkpoint that it is given, and so may run a call again.
        return [*props_at(props, "resume"), *commands(props), *props_at(props, "checkpointid")]

    def client_result(self, content: Any) -> Any:
        # It reads any tool message with an `accepted` key as an approval, and runs its own tool of that name.
        text = content_text(content)
        answer = parsed(text)
        # What is too deep for the console to read, the agent may still read.
        unread = (
            answer is text and text.lstrip().startswith("{") and text.count("{") + text.count("[") > Limits.json_depth
        )
        if unread or "accepted" in as_dict(answer):
            return readable({"result": answer})
        return content


class AgentFramework(Family):
    name = "agent-framework"
    title = "Microsoft Agent Framework 1.1 and later"
    needs_recoveries = True
    limits = (
        "From 1.4.0, a batch that mixes approvals with refusals runs nothing, unless the agent has the guard's "
        "MixedBatches middleware. Without that, the reask recovery gets it through if the model repeats the calls.",
        "The host forgets a pause after 24 hours, and when it restarts.",
        "A resume cannot carry a reviewer's reason. The model reads it in the history of the next turn.",
        "With ToolApprovalMiddleware, a run fails when an ungated call stands beside two gated ones.",
        "A workflow served through as_agent() cannot take an answer. Serve it with AgentFrameworkWorkflow.",
    )
    known_faults: ClassVar = {
        Stall.REISSUED: "This is a known fault of Microsoft Agent Framework 1.4.0 to 1.8.1 "
        "(microsoft/agent-framework#9552). The lasting fix is on the agent's host: add the `MixedBatches` middleware "
        "from `approval_guard.agent_framework`. Until then, setting `recovery: automatic` on the agent handles it.",
    }
    known_errors: ClassVar = {
        "AgentInvalidResponseException": "If this agent is a workflow that is served through `workflow.as_agent()`, "
        "that is the cause: it cannot take an answer, and later messages fail too. Serve the workflow with "
        "`AgentFrameworkWorkflow` from `agent_framework_ag_ui` instead, and start a new thread.",
    }
    lifetime = timedelta(hours=24)
    rejecting_frees = True

    def recognises(self, pause: Pause) -> bool:
        return _asks(pause)

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # A cancel silently drops whatever waits behind the pause: ungated siblings, and the calls and approvals that
        # the approval middleware has queued. A rejection lets those go on. `MixedBatches` too needs a rejection.
        messages = request["messages"]
        behind = {call["id"] for message in messages for call in message.get("toolCalls", ())}
        behind -= {message.get("toolCallId") for message in messages} | {answer.item.call_id for answer in answers}
        mixed = any(answer.decision.says_yes for answer in answers)
        for answer, entry in zip(answers, request["resume"], strict=True):
            if (behind or mixed) and entry["status"] == "cancelled" and answer.item.kind == Kind.APPROVAL:
                entry.update(status="resolved", payload=self.payload(answer))
        super().shape(request, answers)

    def hold(self, aftermath: Aftermath) -> Hold | None:
        reissued = aftermath.reissued
        answers = aftermath.answers
        if aftermath.fresh or not reissued or not answers:
            return None
        approved = any(item.decision and item.decision.action == Action.APPROVE for item in aftermath.decided)
        if not approved or not all(item.decision and item.decision.refuses for item in reissued):
            return None
        # The approval middleware asks one call at a time. It then holds the first refused call with the approval that
        # it was last given, and once those are rejected it asks again for each later refused call in turn.
        numbers = {item.batch_number for item in reissued}
        held = {*reissued, *(a.item for a in answers if a.item.batch_number in numbers or not a.decision.refuses)}
        progress = min(numbers) > min(answer.item.batch_number for answer in answers)
        return Hold(Stall.REISSUED, [item for item in aftermath.decided if item in held], progress)


class AgentFrameworkChanges(Family):
    name = "agent-framework-changes"
    title = "Microsoft Agent Framework, confirming predicted changes"
    limits = (
        "The tool has no gate and reports no result, so an approved change stays unconfirmed.",
        "Only the steps can be edited, and a cancel is sent as a rejection.",
    )
    known_faults: ClassVar = {
        "approval_unconfirmed": "Microsoft Agent Framework answers a confirmed change with a fixed text, and runs no "
        'tool. Give the tool a body and `approval_mode="always_require"` to have it run and report a result.',
    }

    def recognises(self, pause: Pause) -> bool:
        return bool(pause.interrupts) and all(map(_confirms_changes, pause.interrupts))


class AgentFramework10(Family):
    name = "agent-framework-1.0"
    title = "Microsoft Agent Framework 1.0.0 and 1.0.1"
    needs_recoveries = True
    limits = (
        "A resume takes effect for its first answer only. The resend_remaining recovery delivers the others.",
        "Edits are not offered, and a cancel is sent as a rejection.",
    )
    known_faults: ClassVar = {
        Stall.PARTIAL: "This is a known fault of Microsoft Agent Framework 1.0.0 and 1.0.1 "
        "(microsoft/agent-framework#7569). Setting `recovery: automatic` on the agent handles it.",
    }
    flag = "accepted"
    cancels = False
    rejecting_frees = True

    def recognises(self, pause: Pause) -> bool:
        gates = [interrupt for interrupt in pause.interrupts if not _confirms_changes(interrupt)]
        return _asks(pause) and any(_flag(interrupt) == "accepted" for interrupt in gates)

    def hold(self, aftermath: Aftermath) -> Hold | None:
        if aftermath.fresh or aftermath.reissued or len(aftermath.answers) < 2:
            return None
        # The first answer is always taken, but a rejection need not leave a trace.
        first = aftermath.answers[0]
        held = [answer.item for answer in aftermath.unanswered if not (answer is first and first.decision.refuses)]
        if held:
            return Hold(Stall.PARTIAL, held)
        return None


class AgentFrameworkPreview(Family):
    name = "agent-framework-preview"
    title = "Microsoft Agent Framework before 1.0"
    limits = (
        "1.0.0b260304 acts on the first answer of a batch only, and no recovery is safe.",
        "After a restart, 1.0.0rc5 ignores the answers without saying so, and approved calls stay unconfirmed.",
        "An ungated call beside a gated one gets no result, and stays unconfirmed.",
        "An approved hosted tool never reaches its runtime, and is reported as failed.",
        "Edits are not offered, and a cancel is sent as a rejection.",
    )
    known_faults: ClassVar = {
        "interrupt_missing": "This is a known fault of Microsoft Agent Framework 1.0.0b260304 "
        "(microsoft/agent-framework#4590).",
        "approval_unconfirmed": "Before 1.0, Microsoft Agent Framework can ignore answers without saying so, as it "
        "does after a restart. Upgrade the host.",
        SOME_RESULTS: "Microsoft Agent Framework 1.0.0b260304 acts on the first answer of a batch only "
        "(microsoft/agent-framework#4590). No recovery is safe on it, so upgrade the host.",
        "tool_failed": "If this is a hosted tool: Microsoft Agent Framework 1.0.0rc5 tries it locally, and it never "
        "reaches the runtime that owns it (microsoft/agent-framework#6652). Upgrade the host.",
    }
    flag = "accepted"
    cancels = False
    drops_siblings = True

    def recognises(self, pause: Pause) -> bool:
        return _asks(pause) and not pause.finished.get("outcome")

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # These releases refuse a resume list. They read trailing tool messages instead.
        del request["resume"]
        by_call = {answer.item.call_id or answer.item.interrupt_id: answer for answer in answers}
        for call_id, answer in by_call.items():
            append_tool_message(request, call_id, dumps({"accepted": not answer.decision.refuses}))
