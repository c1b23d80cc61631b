"""Microsoft Agent Framework on .NET, which rebuilds the call from the answer. Its source was read, and never run."""

from typing import Any

from approvals.core.items import Answer, Item, Kind
from approvals.core.values import Json, as_text

from .agent_framework import Family
from .base import Dialect, Pause, Unanswerable, has_an_exact_schema

# `FunctionInvokingChatClient` puts this before a call's id, to make the id of its request for approval.
_ID_PREFIX = "ficc_"


def _is_approval_request(interrupt: Json) -> bool:
    has_the_prefix = as_text(interrupt.get("id")).startswith(_ID_PREFIX)
    return has_the_prefix and interrupt.get("reason") == "tool_call" and bool(as_text(interrupt.get("toolCallId")))


class AgentFrameworkDotNet(Dialect):
    name = "agent-framework-dotnet"
    title = "Microsoft Agent Framework on .NET"
    limits = (
        "This dialect follows the server's source code, and has not been run against a real server.",
        "Edits are not offered, and a cancel is sent as a rejection.",
        "A resume cannot carry a reviewer's reason. The model reads it in the history of the next turn.",
        "It may run the tools again if it gets the same resume twice, so one that may have arrived is never resent.",
    )
    wordings = Family.wordings
    # A cancel does not answer the call, and the server may approve an unanswered call beside a client's tool.
    cancels = False

    def recognises(self, pause: Pause) -> bool:
        return any(map(_is_approval_request, pause.interrupts))

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        if item.call_id and item.answer_format.get("flag") == "approved":
            item.answer_format["echoes_call"] = True
            item.editable = False
            item.edit_schema = None
        return item

    def takes_template(self, item: Item) -> bool:
        # An admin's templates come first, since a server may want more than the echo.
        return item.free_form or (item.kind == Kind.APPROVAL and not has_an_exact_schema(item))

    def payload(self, answer: Answer) -> Any:
        item = answer.item
        if not item.answer_format.get("echoes_call"):
            return super().payload(answer)
        arguments = answer.arguments
        # The server takes only an object or null here. With anything else it would not see a yes or a no at all.
        if arguments is not None and not isinstance(arguments, dict):
            if not answer.decision.refuses:
                raise Unanswerable(f"the arguments of {item.tool} are not a JSON object, so they cannot be sent back")
            arguments = None
        call = {"callId": item.call_id, "name": item.tool, "arguments": arguments}
        return {**super().payload(answer), "toolCall": call}
