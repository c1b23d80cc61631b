"""The protocol as written. It may be facing any framework, so it uses the wordings and client guards of them all."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from ..calls import Sign
from ..items import Item, Kind
from ..runs import Stall
from ..votes import Action
from .base import Dialect, Pause


class Standard(Dialect):
    name = "standard"
    title = "Standard AG-UI"
    limits = ("Nothing is known about the framework, so a resume that may have arrived is never sent again.",)

    def __init__(self, frameworks: Sequence[Dialect]) -> None:
        self._frameworks = frameworks

    def recognises(self, pause: Pause) -> bool:
        return True

    def takes_template(self, item: Item) -> bool:
        # Some servers want more in an approval than their schema says. One that takes `respond` says exactly what.
        return item.free_form or (item.kind == Kind.APPROVAL and Action.RESPOND not in item.actions)

    def meaning(self, text: str) -> Sign | None:
        return next(filter(None, (framework.meaning(text) for framework in self._frameworks)), None)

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
