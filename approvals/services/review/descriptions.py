"""Votes and decisions, as the audit trail keeps them."""

from approvals.core.values import Json
from approvals.core.votes import Decision
from approvals.models import Item


def describe(item: Item, decision: Decision) -> Json:
    """With the arguments exactly as they were decided on."""
    edited = decision.edited_arguments is not None
    return {
        "batch": str(item.batch_id),
        "item": str(item.pk),
        "action": decision.action,
        "reason": decision.reason,
        "tool": item.tool,
        "arguments": decision.edited_arguments if edited else item.arguments,
        "edited": edited,
        "payload": decision.payload,
        "rule": item.rule or None,
    }
