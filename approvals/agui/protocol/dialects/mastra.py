"""Mastra, which asks about one call at a time and describes the call only in the interrupt."""

from itertools import count
from typing import ClassVar

from approvals.core.calls import Sign, inner_call_id
from approvals.core.items import Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_dicts, as_text, parsed, readable, same

from .base import ON_INTERRUPT, Background, Dialect, InnerResult, Pause, about_call, wording

_APPROVAL = "mastra_tool_approval"
_SUSPEND = "mastra_suspend"
_DELEGATION_PREFIX = "agent-"


class Mastra(Dialect):
    name = "mastra"
    title = "Mastra"
    limits = (
        "It asks about one call at a time, and reports the results only after the last of them is decided.",
        "Edits are not offered, and cancelling a call rejects it.",
        "The model reads a reviewer's reason in the next turn, unless the agent has a memory of its own.",
        "A sub-agent's call that raises reports no result, and stays unconfirmed.",
        "A pause survives a restart only with durable storage.",
    )
    signal_names = frozenset({ON_INTERRUPT})
    wordings: ClassVar = {
        Sign.PLACEHOLDER: wording("The tool call ended without a result."),
        Sign.REFUSAL: wording(patterns=['"?Tool call was not approved by the user"?']),
    }
    refusal_codes: ClassVar = {"MASTRA_INVALID_TOOL_APPROVAL": Stall.INVALID}
    cancels = False  # A cancelled `suspend()` ends the turn, with the results and the calls that wait behind it.
    reports_late = True

    def recognises(self, pause: Pause) -> bool:
        return any(_details(interrupt).get("type") in (_APPROVAL, _SUSPEND) for interrupt in _interrupts(pause))

    def items(self, pause: Pause) -> list[Item]:
        items = []
        background = pause.background
        for interrupt in _interrupts(pause):
            items.append(item := self.item(interrupt))
            if self._belongs_to_subagent(item, background):
                if interrupt.get("subagentRunId"):
                    announced = _announced_id(item, background)
                else:
                    announced = None
                item.call_id = announced or _new_id(item, background)
        return items

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        details = _details(interrupt)
        about_call(item, item.call_id, details.get("toolName"), details.get("args"))
        if details.get("type") == _APPROVAL and item.kind == Kind.QUESTION:
            item.kind = Kind.APPROVAL
            item.free_form = False
            item.answer_format = {"flag": "approved"}
        if (payload := details.get("suspendPayload")) != {"message": item.message}:
            item.facts = payload
        return item

    def _belongs_to_subagent(self, item: Item, background: Background) -> bool:
        """Each of a sub-agent's calls is asked about under the id of the delegation, and with one interrupt id.

        If the delegation was not announced, the first of them looks like any lone call.
        """
        named = [call.name for call in background.open_calls if call.call_id == item.call_id]
        earlier = [each for each in background.earlier_items if each.call_id == item.call_id]
        if any(self.delegates(name) and name != item.tool for name in (*named, *(each.tool for each in earlier))):
            return True
        # A tool may suspend again, so there only another tool or other arguments show that it is another call.
        approval = as_dict(item.metadata, "mastra").get("type") == _APPROVAL
        return any(
            each.interrupt_id == item.interrupt_id
            and (approval or each.tool != item.tool or not same(each.arguments, item.arguments))
            for each in background.earlier_items
        )

    def takes_template(self, item: Item) -> bool:
        suspended = as_dict(item.metadata, "mastra").get("type") == _SUSPEND
        return suspended and (item.free_form or item.kind == Kind.APPROVAL)

    def reason_reaches_model(self, item: Item) -> bool:
        # The adapter's schema for an approval takes a reason, which the adapter then drops.
        if as_dict(item.metadata, "mastra").get("type") == _APPROVAL:
            return False
        return super().reason_reaches_model(item)

    def meaning(self, text: str) -> Sign | None:
        result = as_dict(parsed(text))
        if result.keys() == {"error"} and as_text(result["error"]):
            return Sign.ERROR
        return super().meaning(text)

    def delegates(self, tool: str) -> bool:
        return tool.startswith(_DELEGATION_PREFIX)

    def inner_results(self, text: str) -> list[InnerResult] | None:
        if "subAgentThreadId" in text:
            result = as_dict(parsed(text))
        else:
            result = {}
        if "subAgentThreadId" not in result:
            return None
        return [
            InnerResult(as_text(each.get("toolName")), each.get("args"), readable(each.get("result")))
            for each in as_dicts(result.get("subAgentToolResults"))
        ]

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        if at_once and "resumeStream() could not find a suspended run" in message:
            return Stall.FORGOTTEN
        return super().refusal(code, message)


def _details(interrupt: Json) -> Json:
    return as_dict(interrupt, "metadata", "mastra")


def _interrupts(pause: Pause) -> list[Json]:
    """Older adapters list no interrupt, and send what would be its metadata as the value of an event."""
    older = (as_dict(value) for value in pause.signalled_values(ON_INTERRUPT))
    return pause.interrupts or [
        {
            "id": f"{as_text(details.get('runId'))}::{as_text(details.get('toolCallId'))}",
            "toolCallId": details.get("toolCallId"),
            "responseSchema": parsed(as_text(details.get("resumeSchema")) or None),
            "metadata": {"mastra": details},
        }
        for details in older
    ]


def _announced_id(item: Item, background: Background) -> str | None:
    """With `subagentVisibility: "attributed"`, a sub-agent announces its calls under ids of their own."""
    alike = (call for call in background.open_calls if call.name == item.tool and call.takes(item.arguments))
    return next((call.call_id for call in alike), None)


def _new_id(item: Item, background: Background) -> str:
    taken = {each.call_id for each in background.earlier_items}
    return next(call_id for number in count(2) if (call_id := inner_call_id(item.call_id, number)) not in taken)
