"""The body of a receipt, which says how a tool ended."""

import json
from collections.abc import Callable
from typing import Any

from .refusals import name_of

_LONGEST_RESULT = 100_000


def executed(result: Any) -> dict[str, Any]:
    return _receipt("executed", lambda: _text(result))


def failed(error: Any) -> dict[str, Any]:
    """`error` is an exception, or whatever else the tool gave as its failure."""
    if isinstance(error, BaseException):
        return _receipt("failed", lambda: name_of(error))
    return _receipt("failed", lambda: _text(error))


def _receipt(status: str, write: Callable[[], str]) -> dict[str, Any]:
    try:
        text = write()
    except Exception:  # That a result cannot be written down must not change it, nor lose its receipt.
        text = "(The result could not be written as text.)"
    receipt: dict[str, Any] = {"status": status, "result": text[:_LONGEST_RESULT]}
    if len(text) == _LONGEST_RESULT:  # Unless it is told otherwise, the console takes a full receipt for a cut one.
        receipt["cut"] = False
    return receipt


def _text(result: Any) -> str:
    def plain(value: Any) -> Any:
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json")
        return str(value)

    if isinstance(result, str):
        return result
    return json.dumps(result, default=plain, ensure_ascii=False)
