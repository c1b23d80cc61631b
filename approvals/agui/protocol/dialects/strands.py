"""AWS Strands, with the adapter's approval hook or a hand-written one."""

import re
from typing import ClassVar

from approvals.core.calls import Sign
from approvals.core.items import Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_text

from .base import Dialect, Pause, about_call, wording

_INTERRUPT_ID = re.compile(r"v1:(?:before_tool_call|tool_call):(.+):[^:]+")


class Strands(Dialect):
    name = "strands"
    title = "AWS Strands"
    limits = (
        "Edits are not offered, because the original arguments would run.",
        "A hand-written hook is a question unless the agent has answer_templates.",
        "No answer is known that its HumanInTheLoop intervention takes as an approval.",
        "Without a session manager, it forgets a pause when it restarts.",
    )
    # Its results are JSON-quoted.
    wordings: ClassVar = {
        Sign.REFUSAL: wording(patterns=[r"\"User denied approval for '[^']*'\.\""]),
        Sign.ERROR: wording(patterns=[r'"Error: \w+ - .*"']),
    }
    refusal_codes: ClassVar = {
        "UNKNOWN_INTERRUPT_ID": Stall.FORGOTTEN,
        "INTERRUPT_EXPIRED": Stall.FORGOTTEN,
        "PARTIAL_RESUME": Stall.HELD,
        "PENDING_INTERRUPTS": Stall.HELD,
    }
    rejecting_frees = True

    def recognises(self, pause: Pause) -> bool:
        return any(
            "strandsName" in as_dict(interrupt, "metadata") or _INTERRUPT_ID.fullmatch(as_text(interrupt.get("id")))
            for interrupt in pause.interrupts
        )

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        in_id = _INTERRUPT_ID.fullmatch(item.interrupt_id)
        call_id = item.call_id or (in_id and in_id[1])
        about_call(item, call_id, item.metadata.get("tool_name"), item.metadata.get("tool_input"))
        if item.kind == Kind.QUESTION:
            item.facts = item.metadata.get("reason")
            item.message = item.message or as_text(interrupt.get("reason"))
        return item

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        # Too common a code to trust from an agent that may be anything else.
        if code == "INVALID_PAYLOAD":
            return Stall.INVALID
        return super().refusal(code, message)
