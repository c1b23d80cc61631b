"""The protocol as written. It may be facing any framework, so it uses the wordings and client guards of them all."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from approvals.core.calls import Sign
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict

from .base import ON_INTERRUPT, Dialect, Pause, Unanswerable, has_an_exact_schema

_ONLY_SIGNALLED = "approval_console:only_signalled"


class Standard(Dialect):
    name = "standard"
    title = "Standard AG-UI"
    limits = ("Nothing is known about the framework, so a resume that may have arrived is never sent again.",)

    def __init__(self, frameworks: Sequence[Dialect]) -> None:
        self._frameworks = frameworks

    def recognises(self, pause: Pause) -> bool:
        return True

    def items(self, pause: Pause) -> list[Item]:
        # Nothing says how such an event wants to be answered, so unless it holds a whole interrupt it is a question.
        values = pause.signalled_values(ON_INTERRUPT)
        signalled = [value if as_dict(value).keys() >= {"id", "reason"} else {"value": value} for value in values]
        items = [self.item(interrupt) for interrupt in pause.interrupts or signalled]
        for item in items:
            if not pause.interrupts:
                item.metadata = {**item.metadata, _ONLY_SIGNALLED: True}
        return items

    def takes_template(self, item: Item) -> bool:
        # Some servers want more in an approval than their schema says.
        return item.free_form or (item.kind == Kind.APPROVAL and not has_an_exact_schema(item))

    def entry(self, answer: Answer) -> Json:
        entry = super().entry(answer)
        if entry["status"] == "cancelled" and self.cancel_approves(answer.item):
            raise Unanswerable("the agent could take a cancel for a yes")
        return entry

    def cancel_approves(self, item: Item) -> bool:
        # An agent that asks outside the protocol may not know its cancel either. Two frameworks take that for a yes.
        return _ONLY_SIGNALLED in item.metadata or any(each.cancel_approves(item) for each in self._frameworks)

    def meaning(self, text: str) -> Sign | None:
        # Only the fixed wordings. What else a framework reads into a text holds for that framework alone.
        return next(filter(None, (Dialect.meaning(framework, text) for framework in self._frameworks)), None)

    def metadata_meaning(self, metadata: Json) -> Sign | None:
        return next(filter(None, (framework.metadata_meaning(metadata) for framework in self._frameworks)), None)

    def failed_call(self, raw_event: Json) -> tuple[str, str] | None:
        return next(filter(None, (framework.failed_call(raw_event) for framework in self._frameworks)), None)

    def marks_error(self, encrypted_value: str) -> bool:
        return any(framework.marks_error(encrypted_value) for framework in self._frameworks)

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        knowing = (framework for framework in self._frameworks if code in framework.refusal_codes)
        return next((framework.refusal(code, message) for framework in knowing), None)

    def echoed(self, answer: Any) -> Any:
        return reduce(lambda value, framework: framework.echoed(value), self._frameworks, answer)

    def resuming_props(self, props: Any) -> Iterable[str]:
        return (name for framework in self._frameworks for name in framework.resuming_props(props))

    def client_result(self, content: Any) -> Any:
        return reduce(lambda value, framework: framework.client_result(value), self._frameworks, content)
