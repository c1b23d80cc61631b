"""Conditions that are a list of plain comparisons, which people can read and write without knowing CEL."""

import json
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..values import readable, same
from .rule import Rule, Then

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
        values = self.value if isinstance(self.value, list) else [] if self.value is None else [self.value]
        return ", ".join(each if isinstance(each, str) else readable(each) for each in values)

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


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def label_of(path: str) -> str:
    return "who asked" if path == "requester" else path.removeprefix("args").removeprefix(".")


def path_of(label: str) -> str:
    """From a name as a person types it, with dots between an argument and those inside it."""
    return "args" + "".join(_step(key.strip()) for key in label.removeprefix("args.").split("."))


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
            found.append(Comparison(match["path"], name, json.loads(literal)))
        except ValueError:
            return None
        at = match.end()
    return found


def _double_quoted(text: re.Match[str]) -> str:
    return json.dumps(text[0][1:-1]) if text[0].startswith("'") else text[0]


def hidden_by(rule: Rule, earlier: Sequence[Rule]) -> Rule | None:
    """The earlier rule that plainly matches every call that this one does, if there is one."""
    tool, own = rule.text.get("tool", "*"), read_condition(rule.text.get("when", "")) or []
    for each in earlier:
        is_one_tool = not set(tool) & set("*?[")
        covers = each.text.get("tool", "*") in ("*", tool) or (is_one_tool and each.covers(tool))
        theirs = read_condition(each.text.get("when", ""))
        implied = theirs is not None and all(any(mine.implies(wider) for mine in own) for wider in theirs)
        takes_the_overflow = "limit" in each.text and rule.then == Then.REVIEW
        if covers and (implied or each.text.get("when") == rule.text.get("when")) and not takes_the_overflow:
            return each
    return None
