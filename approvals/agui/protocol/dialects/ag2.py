"""AG2, which holds a paused turn in memory and asks about one call at a time."""

import re
from collections.abc import Sequence
from typing import ClassVar

from approvals.core.calls import Sign
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict

from .base import Aftermath, Dialect, Hold, Pause, about_call, wording

_DEFAULT_MESSAGE = re.compile(
    r"Agent wants to call the tool:\n`([^`\n]+)`, (.*)\nPlease approve or deny this request\.\nY/N(?:/Always)?\?\n",
    re.DOTALL,
)
# The answer "always" would let every later call of the tool run with no reviewer.
_NOT_ALWAYS = {"not": {"type": "string", "pattern": "^[Aa][Ll][Ww][Aa][Yy][Ss]$"}}


class AG2(Dialect):
    name = "ag2"
    title = "AG2"
    limits = (
        "It asks about one call at a time, and may report a result only after the last of them is decided.",
        "It forgets a pause when it restarts, and after 15 minutes unless the host sets a longer retention.",
        "Edits are not offered, a resume cannot carry a reviewer's reason, and cancelling a call rejects it.",
        "It reports no result for a sub-agent's call, so an approved one stays unconfirmed.",
    )
    wordings: ClassVar = {Sign.REFUSAL: wording("User denied the tool call request")}
    refusal_codes: ClassVar = {
        "INTERRUPT_NOT_COVERED": Stall.HELD,
        "INTERRUPT_NOT_PROVEN": Stall.HELD,
        "INTERRUPT_PAYLOAD_REFUSED": Stall.INVALID,
    }
    cancels = False  # A cancel ends the whole turn, with the calls that it has yet to ask about.
    rejecting_frees = True
    reports_late = True
    echoes = False  # So `true` is what the tool returned.

    def recognises(self, pause: Pause) -> bool:
        return any("ag2" in as_dict(interrupt, "metadata") for interrupt in pause.interrupts)

    def item(self, interrupt: Json) -> Item:
        item = super().item(interrupt)
        if item.kind == Kind.APPROVAL and item.response_schema:
            item.response_schema = {**item.response_schema, **_NOT_ALWAYS}
        # The default message is addressed to a terminal. It is also the only account of a sub-agent's call.
        if item.kind == Kind.APPROVAL and (described := _DEFAULT_MESSAGE.fullmatch(item.message)):
            about_call(item, item.call_id, described[1], described[2])
            item.message = ""
        return item

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # A host may demand the proof that it issued with the interrupt.
        for answer, entry in zip(answers, request["resume"], strict=True):
            if proof := as_dict(answer.item.metadata, "ag2").get("proof"):
                entry["metadata"]["ag2"] = {"proof": proof}

    def meaning(self, text: str) -> Sign | None:
        if text.startswith("Traceback (most recent call last):\n"):
            return Sign.ERROR
        return super().meaning(text)

    def hold(self, aftermath: Aftermath) -> Hold | None:
        # A turn that it still holds ends with a result for each call that it announced, even a refused one. If it has
        # lost the turn, it ignores the answer and runs the history as a new one.
        if aftermath.fresh or aftermath.reissued or not aftermath.answers:
            return None
        calls = [aftermath.call(answer.item) for answer in aftermath.answers]
        if all(
            call and call.has(Sign.ANNOUNCED) and not (call.answered or call.has(Sign.PLACEHOLDER, Sign.PERMIT))
            for call in calls
        ):
            return Hold(Stall.FORGOTTEN, [answer.item for answer in aftermath.answers])
        return None
