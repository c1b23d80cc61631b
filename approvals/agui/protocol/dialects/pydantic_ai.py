"""Pydantic AI asks and is answered in the standard way. It keeps nothing between runs."""

from typing import ClassVar

from approvals.core.calls import Sign
from approvals.core.values import as_dict, as_text, parsed

from .base import Dialect, Pause, wording


class PydanticAI(Dialect):
    name = "pydantic-ai"
    title = "Pydantic AI"
    limits = (
        "It runs the tools again if it gets the same resume twice, so a resume that may have arrived is never resent.",
        "When one tool raises, its siblings may have run and still be reported as failed.",
    )
    wordings: ClassVar = {
        Sign.REFUSAL: wording("The tool call was denied.", "Cancelled by user."),
        Sign.ERROR: wording(
            "Tool execution was interrupted by an error.",
            "The tool call was interrupted before a result was produced.",
        ),
    }

    def recognises(self, pause: Pause) -> bool:
        return any(
            interrupt.get("id") == "int-" + as_text(interrupt.get("toolCallId"))
            and as_dict(interrupt, "responseSchema", "properties").keys() == {"approved", "editedArgs", "reason"}
            for interrupt in pause.interrupts
        )

    def marks_error(self, encrypted_value: str) -> bool:
        return as_dict(parsed(encrypted_value), "pydantic_ai").get("outcome") in ("denied", "failed", "interrupted")
