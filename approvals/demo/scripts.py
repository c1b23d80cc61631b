"""What each sample agent proposes. Keywords in the message stand in for a model."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from approvals.core.values import Json

from .sandbox import sandbox

WITH_HISTORY = "support"
GUARDED = "billing"

CHAT_RULES: tuple[Json, ...] = (
    {
        "name": "Small refunds",
        "tool": "refund_order",
        "when": "args.amount > 0 && args.amount <= 50",
        "then": "requester",
    },
)

_TEXT = {"type": "string"}
ARGUMENTS: dict[str, Json] = {
    "refund_order": {
        "order": {"type": "integer"},
        "amount": {"type": "number", "exclusiveMinimum": 0},
        "reason": _TEXT,
    },
    "send_email": {"to": _TEXT, "subject": _TEXT, "body": _TEXT},
    "deploy_service": {"service": _TEXT, "version": _TEXT, "environment": _TEXT, "rollout": {"type": "object"}},
    "delete_backup": {"name": _TEXT},
}
_REFUND: Json = {
    "title": "Refund {amount} on order {order}",
    "caution": "The money leaves at once, and cannot be called back.",
    "subject": ["order"],
}
_DELETION: Json = {"title": "Delete the backup {name}", "caution": "This cannot be undone.", "subject": ["name"]}
_EMAIL: Json = {"title": "Email “{subject}” to {to}", "show": {"body": "html"}}
SUPPORT_TOOLS = {"refund_order": _REFUND, "send_email": _EMAIL}
CLEANUP_TOOLS = {"delete_backup": _DELETION}
_WINDOW: Json = {
    "type": "object",
    "required": ["day", "minutes"],
    "properties": {
        "day": {"title": "Day", "enum": ["Tuesday", "Wednesday", "Thursday"]},
        "minutes": {"title": "Length in minutes", "type": "integer", "minimum": 5, "maximum": 120},
        "announce": {"title": "Announce it on the status page", "type": "boolean"},
    },
}


@dataclass(frozen=True)
class Proposal:
    tool: str
    arguments: Json
    message: str


@dataclass(frozen=True)
class Reply:
    text: str
    proposals: list[Proposal] = field(default_factory=list)
    question: tuple[str, Json] | None = None


@dataclass(frozen=True)
class SampleAgent:
    name: str
    description: str
    reply: Callable[[str], Reply]
    openers: tuple[str, ...]
    drops_a_call: bool = False
    repeats_refunds: bool = False
    rules: tuple[Json, ...] = ()
    tools: Json = field(default_factory=dict)


def _support(message: str) -> Reply:
    mentioned = dict.fromkeys(int(number) for number in re.findall(r"\b[0-9]{4}\b", message))
    orders = {number: sandbox.orders[number] for number in mentioned if number in sandbox.orders}
    if not orders:
        return Reply(f"Tell me which orders to refund. I know {', '.join(map(str, sandbox.orders))}.")
    proposals = [
        Proposal(
            "refund_order",
            {"order": number, "amount": order.paid, "reason": "Damaged in transit"},
            f"Refund {order.paid:,.2f} for “{order.item}”?",
        )
        for number, order in orders.items()
    ]
    if "email" in message.lower():
        body = (
            "<p>Hello,</p><p>We are sorry that your order arrived damaged. <b>The refund is on its way.</b></p>"
            '<p><a href="https://shop.example.com/account">Follow it in your account</a></p>'
        )
        email = {"to": "customer@example.com", "subject": "Your refund", "body": body}
        proposals.append(Proposal("send_email", email, "Tell the customer about the refund?"))
    return Reply("The carrier's report confirms the damage. Money moves only with your approval.", proposals)


def _billing(message: str) -> Reply:
    """It refunds half, so that the sandbox itself would let a second refund through."""
    proposals = []
    for whole in _support(message).proposals:
        if whole.tool == "refund_order":
            order = whole.arguments["order"]
            amount = whole.arguments["amount"] / 2
            arguments = {"order": order, "amount": amount, "reason": "Partly damaged"}
            proposals.append(Proposal(whole.tool, arguments, f"Refund {amount:,.2f}, which is half of order {order}?"))
    if proposals:
        return Reply("Half of the price seems fair.", proposals)
    return _support("")


def _release(message: str) -> Reply:
    if "maintenance" in message.lower():
        return Reply("I can book that.", question=("When should the maintenance window be?", _WINDOW))
    rollout = {"strategy": "canary", "steps_percent": [5, 25, 100], "abort_on_error_rate": 0.02}
    proposals = [
        Proposal(
            "deploy_service",
            {"service": service, "version": version, "environment": "production", "rollout": rollout},
            f"Deploy {service} {version} to production? It runs {sandbox.services[service]} now.",
        )
        for service, version in re.findall(r"([a-z]+) v?([0-9]+(?:\.[0-9]+)+)", message.lower())
        if service in sandbox.services
    ]
    if not proposals:
        return Reply(f"Name a service and a version, as in “checkout 2.15.0”. I know {', '.join(sandbox.services)}.")
    return Reply("The builds are green in staging. Production needs your approval.", proposals)


def _cleanup(message: str) -> Reply:
    names = [name for name in sandbox.backups if name in message.lower()]
    if not names:
        return Reply(f"Name the backups to delete. There are: {', '.join(sandbox.backups) or 'none'}.")
    proposals = [Proposal("delete_backup", {"name": name}, f"Delete {name} for good?") for name in names]
    return Reply("These are past their retention. Deleting them cannot be undone.", proposals)


AGENTS = {
    WITH_HISTORY: SampleAgent(
        "Support agent",
        "Refunds the sandbox's orders.",
        _support,
        ("Refund orders 1042, 1043 and 1051: the pallet was dropped", "Refund order 1077 and email the customer"),
        tools=SUPPORT_TOOLS,
        rules=(
            {
                "name": "Large refunds",
                "tool": "refund_order",
                "when": "args.amount > 1000",
                "then": "review",
                "people_only": True,
            },
            {
                "name": "Small refunds",
                "tool": "refund_order",
                "when": "args.amount > 0 && args.amount <= 20",
                "then": "approve",
                "limit": {"count": 100, "per_seconds": 86400},
            },
        ),
    ),
    "release": SampleAgent(
        "Release agent",
        "Deploys the sandbox's services.",
        _release,
        ("Ship checkout 2.14.0 and search 5.1.0 to production", "Book a maintenance window for the database upgrade"),
        tools={"deploy_service": {"title": "Deploy {service} {version} to {environment}", "subject": ["service"]}},
    ),
    "cleanup": SampleAgent(
        "Cleanup agent (deliberate fault)",
        "Deliberate fault: it drops the last approved call and reports success, as some real agents do.",
        _cleanup,
        ("Delete the expired backups orders-jan and orders-feb",),
        drops_a_call=True,
        tools=CLEANUP_TOOLS,
    ),
    GUARDED: SampleAgent(
        "Billing agent (deliberate fault, guarded)",
        "Deliberate fault: it tries to run each approved refund twice, as some real agents do. The guard stops that.",
        _billing,
        ("Refund half of order 1060: the lid leaks",),
        repeats_refunds=True,
        tools=SUPPORT_TOOLS,
    ),
}
