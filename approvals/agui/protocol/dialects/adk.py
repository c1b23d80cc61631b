"""Google ADK, which asks through a helper call. It takes anything but a plain `false` for a yes."""

from collections.abc import Sequence
from typing import Any, ClassVar

from approvals.core.calls import Sign
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_text, parsed, readable

from ..history import tool_call
from .base import Dialect, Pause, about_call, wording

_HELPER = "adk_request_confirmation"


def _error(text: str) -> str:
    return r'\{\s*"error":\s*"' + text.replace(".", r"\.") + r'"\s*\}'


class ADK(Dialect):
    name = "adk"
    title = "Google ADK"
    limits = (
        "Edits are not offered, because the original arguments would run.",
        "When one tool raises, no call of the batch reports a result.",
        "A resume cannot carry a reviewer's reason, and a cancel is sent as a rejection.",
        "A paused thread counts against max_concurrent_executions, which is 10 unless it is raised.",
        "With in-memory sessions, it forgets a pause when it restarts.",
    )
    helper_names = frozenset({_HELPER})
    wordings: ClassVar = {
        Sign.PLACEHOLDER: wording(patterns=[_error("This tool call requires confirmation, please approve or reject.")]),
        Sign.REFUSAL: wording(patterns=[_error("This tool call is rejected.")]),
    }
    refusal_codes: ClassVar = {
        "UNKNOWN_INTERRUPT": Stall.FORGOTTEN,
        "PENDING_TOOL_CALLS": Stall.HELD,
        "INTERRUPT_RESUME_REQUIRED": Stall.HELD,
    }
    cancels = False
    rejecting_frees = True

    def recognises(self, pause: Pause) -> bool:
        listed = any("adk" in as_dict(interrupt, "metadata") for interrupt in pause.interrupts)
        return listed or any(helper.name == _HELPER for helper in pause.helpers.values())

    def guarded_call(self, name: str, arguments: Any) -> str | None:
        if name == _HELPER:
            return as_text(as_dict(arguments, "originalFunctionCall").get("id"))
        return None

    def items(self, pause: Pause) -> list[Item]:
        listed = {as_text(interrupt.get("id")): interrupt for interrupt in pause.interrupts}
        requests = {key: helper.arguments_text for key, helper in pause.helpers.items() if helper.name == _HELPER}
        for key, interrupt in listed.items():
            if "originalFunctionCall" in (details := as_dict(interrupt, "metadata", "adk")):
                requests.setdefault(key, readable(details))
        confirmations = [self._confirmation(listed.get(key, {"id": key}), text) for key, text in requests.items()]
        return confirmations + [self.item(interrupt) for key, interrupt in listed.items() if key not in requests]

    def _confirmation(self, interrupt: Json, helper_arguments: str) -> Item:
        item = self.item(interrupt)
        request = parsed(helper_arguments)
        call = as_dict(request, "originalFunctionCall")
        about_call(item, call.get("id"), call.get("name"), call.get("args"))
        hint = as_text(as_dict(request, "toolConfirmation").get("hint"))
        # The default hint is addressed to programmers.
        if "ToolConfirmation payload" in hint:
            item.message = ""
        else:
            item.message = hint
        item.kind = Kind.APPROVAL
        item.free_form = False
        item.editable = False
        item.answer_format = {"flag": "approved", "helper": helper_arguments}
        return item

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        helpers = [
            tool_call(answer.item.interrupt_id, _HELPER, answer.item.answer_format["helper"])
            for answer in answers
            if "helper" in answer.item.answer_format
        ]
        if helpers:
            # Only one answer takes effect unless all the helper calls stand in one message. Its session has the rest
            # of the history, and if it has lost that, it would take the user's message as new and start over.
            if len(helpers) < len(answers):
                earlier = request["messages"]
            else:
                earlier = []
            asks = {"id": f"{request['runId']}-asks", "role": "assistant", "toolCalls": helpers}
            request["messages"] = [*earlier, asks]

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        if code == "BACKGROUND_EXECUTION_ERROR" and message.startswith("Function call not found for function response"):
            return Stall.FORGOTTEN
        return super().refusal(code, message)
