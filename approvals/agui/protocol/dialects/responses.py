"""Hosts that speak the Responses API. `protocol/responses/` has made AG-UI events of theirs. It is never recognised."""

from typing import ClassVar

from approvals.core.findings import Code
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Protocol, Stall
from approvals.core.values import Json, as_dict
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
        "It runs the tools again if it gets the same resume twice, so a resume that may have arrived is never resent.",
        "Foundry's host 1.0.0a260618 reports no result, so without the guard its approved calls stay unconfirmed.",
        "A chat's own tools, context and state are not passed on.",
    )
    known_faults: ClassVar = {
        Code.APPROVAL_UNCONFIRMED: "`agent-framework-foundry-hosting` 1.0.0a260618 runs an approved tool and reports "
        "no result. Upgrade the host, or add the guard, with which the tool reports for itself.",
    }
    wordings = Family.wordings
    cancels = False
    echoes = False

    def item(self, interrupt: Json) -> Item:
        notes = as_dict(interrupt, "metadata", MARK)
        request = as_dict(notes, "request")
        item = Item(interrupt_id=interrupt["id"], kind=Kind.APPROVAL, answer_format=notes)
        if request["server_label"] not in ("", _OWN_TOOLS):  # Two servers may have tools of the same name.
            item.facts = {"server": request["server_label"]}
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
