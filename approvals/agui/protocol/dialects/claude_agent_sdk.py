"""The Claude Agent SDK's adapter, which defers one call at a time and keeps the conversation in its own session."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from approvals.core.calls import Sign
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, parsed

from .base import Dialect, Pause, about_call, wording
from .client_guards import props_at

_SOURCE = "claude-sdk-deferred"
# Claude Code says this of each gated call of a response but the first.
_NOT_THE_FIRST = (
    r"A PreToolUse hook deferred this call, but another call from the same response is already waiting\. "
    r"This call did not run\..*"
)
_DENIED = r"PreToolUse:\S+ hook error: .*"
_FORGOTTEN = "No saved SDK deferral matches this approval"
_IN_PROCESS = "This SDK cannot restore a deferred in-process MCP tool"


def _error(pattern: str) -> str:
    """Give the pattern of a tool message in which the adapter has wrapped this error."""
    return r'\{"error": true, "content": "' + pattern + r'"\}'


def _is_deferral(metadata: Json) -> bool:
    return metadata.get("source") == _SOURCE


class ClaudeAgentSDK(Dialect):
    name = "claude-agent-sdk"
    title = "Claude Agent SDK"
    limits = (
        "It asks about one call at a time. The other gated calls of the same response do not run, and the model is "
        "told to make them again.",
        "It cannot resume a call to an in-process MCP tool, so a gated tool needs an MCP server of its own.",
        "A cancel is sent as a rejection.",
        "Without a session_binding_store, it forgets a pause when it restarts, and after 30 minutes unless "
        "worker_ttl_seconds is raised.",
    )
    known_faults: ClassVar = {
        Stall.HELD: "The Claude Agent SDK cannot resume a call to a tool from `create_sdk_mcp_server`. Serve the tool "
        "from an MCP server of its own, and start a new thread.",
    }
    wordings: ClassVar = {Sign.REFUSAL: wording(patterns=[_error(_NOT_THE_FIRST), _error(_DENIED)])}
    cancels = False
    rejecting_frees = True

    def recognises(self, pause: Pause) -> bool:
        return any(_is_deferral(as_dict(interrupt, "metadata")) for interrupt in pause.interrupts)

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        if _is_deferral(item.metadata):
            about_call(item, item.call_id, item.metadata.get("toolName"), item.metadata.get("input"))
            item.kind = Kind.APPROVAL
            item.free_form = False
            item.editable = True
        return item

    def takes_template(self, item: Item) -> bool:
        # An agent may have templates that say the same, and its `refusal_pattern` may rely on their words.
        return item.free_form or _is_deferral(item.metadata)

    def payload(self, answer: Answer) -> Any:
        decision = answer.decision
        if "templates" in answer.item.answer_format or not _is_deferral(answer.item.metadata):
            return super().payload(answer)
        if decision.refuses:
            message = "This call was not approved."
            if decision.reason:
                message += f" Reason: {decision.reason}"
            return {"behavior": "deny", "message": message}
        if decision.edited_arguments is not None:
            return {"behavior": "allow", "updatedInput": decision.edited_arguments}
        return {"behavior": "allow"}

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # It refuses a resume whose history has a tool message for the deferred call, as it has after a second asking.
        deferred = {answer.item.call_id for answer in answers}
        messages = [message for message in request["messages"] if message.get("toolCallId") not in deferred]
        # It also refuses one that ends in tool messages which differ from its own, as the console's notes do.
        if messages and messages[-1]["role"] == "tool":
            messages.append({"id": f"{request['runId']}-end", "role": "assistant"})
        request["messages"] = messages

    def meaning(self, text: str) -> Sign | None:
        if sign := super().meaning(text):
            return sign
        if as_dict(parsed(text)).get("error") is True:
            return Sign.ERROR
        return None

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        if at_once and message.startswith(_FORGOTTEN):
            return Stall.FORGOTTEN
        if at_once and message.startswith(_IN_PROCESS):
            return Stall.HELD
        return None

    def resuming_props(self, props: Any) -> Iterable[str]:
        # These go on from another session, or from an earlier point of this one.
        return [*props_at(props, "resume"), *props_at(props, "resumesessionat")]
