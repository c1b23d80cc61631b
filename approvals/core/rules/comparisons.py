"""Conditions that are a list of plain comparisons, which people can read and write without knowing CEL."""

import json
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..values import Json, readable, same

# By operator: its words, and its CEL.
OPERATORS = {
    "<=": ("is at most", "{} <= {}"),
    "<": ("is less than", "{} < {}"),
    ">=": ("is at least", "{} >= {}"),
    ">": ("is more than", "{} > {}"),
    "==": ("is", "{} == {}"),
    "!=": ("is not", "{} != {}"),
    "in": ("is one of", "{} in {}"),
    "startsWith": ("starts with", "{}.startsWith({})"),
    "endsWith": ("ends with", "{}.endsWith({})"),
    "contains": ("contains", "{}.contains({})"),
    "has": ("is given", "has({})"),
}
BOUNDS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_OPPOSITES = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "==": "!=", "!=": "=="}

_KEYWORDS = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|"
    "void|while"
)
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_TEXT = r'"(?:\\.|[^"\\])*"'
_SCALAR = rf"""{_TEXT}|'[^'\\]*'|-?[0-9]+(?:\.[0-9]+)?|true|false"""
_PATH = rf"(?P<path>requester|args(?:\.{_NAME}|\[{_TEXT}\])+?)"
_VALUE = rf"(?P<value>{_SCALAR}|\[\s*(?:(?:{_SCALAR})\s*(?:,\s*|(?=\])))+\])"
_PATTERNS = {
    name: re.compile(
        re.escape(cel).replace(r"\{\}", _PATH, 1).replace(r"\{\}", _VALUE).replace(r"\ ", r"\s*") + r"\s*(?:&&\s*|\Z)"
    )
    for name, (_, cel) in OPERATORS.items()
}


@dataclass(frozen=True)
class Comparison:
    path: str  # in CEL, such as `args.amount`
    operator: str
    value: Any = None

    @property
    def typed_value(self) -> str:
        """As a person would type it."""
        return ", ".join(map(_as_typed, self.values))

    @property
    def values(self) -> list[Any]:
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self.value]

    @cached_property
    def _keys(self) -> list[str]:
        return _keys_of(self.path)

    @cached_property
    def _kinds(self) -> set[type]:
        return {_kind(each) for each in self.values}

    def __str__(self) -> str:
        return f"{label_of(self.path)} {OPERATORS[self.operator][0]} {self.typed_value}".strip()

    def implies(self, other: "Comparison") -> bool:
        """Whether the other plainly holds wherever this one does."""
        if self.path != other.path:
            return False
        if other.operator == "has" or (self.operator == other.operator and same(self.value, other.value)):
            return True
        if other.operator not in BOUNDS or not (is_number(self.value) and is_number(other.value)):
            return False
        same_way = self.operator == "==" or (self.operator in BOUNDS and self.operator[0] == other.operator[0])
        return same_way and (
            BOUNDS[other.operator](self.value, other.value)
            or (self.operator + "=" == other.operator and self.value == other.value)
        )

    def excludes(self, other: "Comparison") -> bool:
        """Whether the other plainly fails wherever this one holds."""
        if self.path == other.path and {self.operator, other.operator} <= {"==", "in"}:
            return not any(mine == theirs for mine in self.values for theirs in other.values)
        return other.operator in _OPPOSITES and self.implies(replace(other, operator=_OPPOSITES[other.operator]))

    def expects(self, value: Any) -> bool:
        """Whether the value is of a kind that this compares it with."""
        return not self._kinds or _kind(value) in self._kinds

    def is_misled_by(self, arguments: Json) -> bool:
        """To CEL the text "17" is simply not 17, though a tool may well take one for the other."""
        if self.operator not in ("==", "!=", "in") or self.path == "requester":
            return False
        value: Any = arguments
        for key in self._keys:
            if not isinstance(value, dict) or key not in value:
                return False
            value = value[key]
        return self.operator == "!=" if value is None else not self.expects(value)


def _as_typed(value: Any) -> str:
    """Text is in quotes only where it could be taken for something else."""
    is_plain = isinstance(value, str) and not re.fullmatch(r"(?is)true|false|[-+\d.]*|\s.*|.*\s|.*,.*", value)
    return value if is_plain else f'"{value}"' if isinstance(value, str) else readable(value)


def _kind(value: Any) -> type:
    return float if is_number(value) else type(value)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def label_of(path: str) -> str:
    return "who asked" if path == "requester" else path.removeprefix("args").removeprefix(".")


def path_of(label: str) -> str:
    """From a name as a person types it, with dots between an argument and those inside it."""
    return "args" + "".join(_step(key.strip()) for key in label.removeprefix("args.").split("."))


def _keys_of(path: str) -> list[str]:
    """Raises `ValueError` for a key with an escape that only CEL knows."""
    return [name or json.loads(text) for name, text in re.findall(rf"\.({_NAME})|\[({_TEXT})\]", path)]


def _step(key: str) -> str:
    return f".{key}" if re.fullmatch(_NAME, key) and not _KEYWORDS.fullmatch(key) else f"[{readable(key)}]"


def leaves(value: Any, path: str = "args", depth: int = 3) -> Iterator[tuple[str, Any]]:
    """Each argument that is text, a number or a yes or no, with its path."""
    if isinstance(value, dict) and depth:
        for key, each in value.items():
            if key.isprintable() and len(key) <= 100:
                yield from leaves(each, path + _step(key), depth - 1)
    elif isinstance(value, str | int | float) and path != "args":
        yield path, value


def as_condition(comparisons: Sequence[Comparison]) -> str:
    return " && ".join(OPERATORS[each.operator][1].format(each.path, readable(each.value)) for each in comparisons)


def read_condition(text: str) -> list[Comparison] | None:
    """None if it is anything more than comparisons that must all hold."""
    found, at = [], 0
    while at < len(text):
        matches = ((name, match) for name, pattern in _PATTERNS.items() if (match := pattern.match(text, at)))
        if (first := next(matches, None)) is None:
            return None
        name, match = first
        literal = re.sub(f"{_TEXT}|'[^']*'", _double_quoted, match.groupdict().get("value", "null"))
        try:
            _keys_of(match["path"])
            found.append(Comparison(match["path"], name, json.loads(literal)))
        except ValueError:
            return None
        at = match.end()
    return found


def _double_quoted(text: re.Match[str]) -> str:
    return json.dumps(text[0][1:-1]) if text[0].startswith("'") else text[0]
