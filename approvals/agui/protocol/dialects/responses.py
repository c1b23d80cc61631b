"""Hosts that speak the Responses API. `protocol/responses/` has made AG-UI events of theirs. It is never recognised."""

from typing import ClassVar

from approvals.core.findings import Code
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Protocol, Stall
from approvals.core.values import Json, as_dict, readable
from approvals.core.votes import Action

from ..responses.translation import MARK
from .agent_framework import Family
from .base import Dialect, about_call

_OWN_TOOLS = "agent_framework"  # Foundry's host gives this as the server of the agent's own functions.
# Hosts say one of these when they have lost the pause. Only OpenAI has a code for it.
_FORGOTTEN = (
    "previous_response_not_found",
    "Previous response with id",
    "Cannot find an existing agent session",
    "Approval request with ID",
)


class Responses(Dialect):
    name = Protocol.RESPONSES.value
    title = "Responses API"
    limits = (
        "Edits are not offered, and a cancel is sent as a rejection.",
        "A host may run a tool again if it gets the same resume twice, so one that may have arrived is never resent.",
        "If the host reports no result, as Foundry's 1.0.0a260618 does, only the guard can confirm that a call ran.",
        "Foundry's host drops a reviewer's reason. The model reads it in the history of the next turn.",
        "A chat's own tools, context and state are not passed on.",
    )
    known_faults: ClassVar = {
        Code.APPROVAL_UNCONFIRMED: "If the host is `agent-framework-foundry-hosting` 1.0.0a260618, upgrade it: it "
        "never reports a result. With any host, you can add the guard, and the tool then reports for itself.",
    }
    wordings = Family.wordings
    cancels = False
    echoes = False

    def item(self, interrupt: Json) -> Item:
        notes = as_dict(interrupt, "metadata", MARK)
        request = as_dict(notes, "request")
        item = Item(interrupt_id=interrupt["id"], kind=Kind.APPROVAL, answer_format=notes)
        if request["server_label"] not in ("", _OWN_TOOLS):  # Two servers may have tools of the same name.
            item.message = f"This tool is on the MCP server {readable(request['server_label'])}."
        return about_call(item, "", request["name"], request["arguments"])

    def payload(self, answer: Answer) -> Json:
        is_approved = answer.decision.action == Action.APPROVE
        payload = {"type": "mcp_approval_response", "approval_request_id": answer.item.interrupt_id}
        if answer.decision.reason and not is_approved:  # OpenAI refuses a reason beside an approval.
            payload["reason"] = answer.decision.reason
        return {**payload, "approve": is_approved}

    def reason_reaches_model(self, item: Item) -> bool:
        """Foundry's host takes a reason, and drops it."""
        return as_dict(item.answer_format, "request").get("server_label") != _OWN_TOOLS

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        if at_once and self.has_forgotten(f"{code} {message}"):
            return Stall.FORGOTTEN
        return None

    def has_forgotten(self, http_error: str) -> bool:
        return any(words in http_error for words in _FORGOTTEN)
