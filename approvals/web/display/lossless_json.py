"""JSON as it was written. Ordinary parsing drops a repeated key and rounds a long decimal."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from approvals.core.limits import Limits
from approvals.core.values import dumps


@dataclass(frozen=True)
class Number:
    literal: str


@dataclass(frozen=True)
class Object:
    pairs: list[tuple[str, Any]]

    @property
    def repeated(self) -> set[str]:
        return {key for key, count in Counter(key for key, _ in self.pairs).items() if count > 1}


_DECODER = json.JSONDecoder(
    object_pairs_hook=Object, parse_int=Number, parse_float=Number, parse_constant=Number, strict=False
)


def read(text: str) -> Any:
    """This raises `ValueError` if the text is not JSON, or is too deep to lay out."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError("too deep") from None
    if any(depth > Limits.json_depth for _, depth in walk(value)):
        raise ValueError("too deep")
    return value


def of(value: Any) -> Any:
    """Give the exact form of a value that has already been parsed."""
    return _DECODER.decode(dumps(value))


def walk(value: Any) -> Iterator[tuple[Any, int]]:
    """Give the value and everything inside it, each with its depth."""
    stack = [(value, 0)]
    while stack:
        yield (entry := stack.pop())
        current, depth = entry
        if isinstance(current, Object):
            stack += [(child, depth + 1) for _, child in current.pairs]
        elif isinstance(current, list):
            stack += [(child, depth + 1) for child in current]


def written(value: Any, indent: str = "") -> str:
    """Give indented JSON."""
    inner = indent + "  "
    if isinstance(value, Object):
        brackets = "{}"
        parts = [f"{written(key)}: {written(child, inner)}" for key, child in value.pairs]
    elif isinstance(value, list):
        brackets = "[]"
        parts = [written(child, inner) for child in value]
    else:
        if isinstance(value, Number):
            return value.literal
        return json.dumps(value, ensure_ascii=False)
    body = ",\n".join(inner + part for part in parts)
    if parts:
        return f"{brackets[0]}\n{body}\n{indent}{brackets[1]}"
    return brackets
