"""Conditions that are a list of plain comparisons, which people can read and write without knowing CEL."""

import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from approvals.core.values import readable, same

from . import conditions
from .strictness import kind_of
from .syntax import Node

# By operator: its words, and its CEL.
OPERATORS = {
    "<=": ("is at most", "{path} <= {value}"),
    "<": ("is less than", "{path} < {value}"),
    ">=": ("is at least", "{path} >= {value}"),
    ">": ("is more than", "{path} > {value}"),
    "==": ("is", "{path} == {value}"),
    "!=": ("is not", "{path} != {value}"),
    "in": ("is one of", "{path} in {value}"),
    "startsWith": ("starts with", "{path}.startsWith({value})"),
    "endsWith": ("ends with", "{path}.endsWith({value})"),
    "contains": ("contains", "{path}.contains({value})"),
    "has": ("is given", "{is_there} && {path} != null"),
    "only": ("has no arguments but", "{path}.all(name, name in {value})"),
}
THE_CALL = "args"  # This path goes with the operator `only`.
OF_TEXT = ("startsWith", "endsWith", "contains")
BOUNDS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_OPPOSITES = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "==": "!=", "!=": "=="}
_WITH_SIDES_SWAPPED = {"<=": ">=", "<": ">", ">=": "<=", ">": "<", "==": "==", "!=": "!="}
_KEYWORDS = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|"
    "void|while"
)


@dataclass(frozen=True)
class Comparison:
    path: str  # It is written in CEL, such as `args.amount`.
    operator: str
    value: Any = None

    @property
    def typed_value(self) -> str:
        """Write the value as a person would type it."""
        return ", ".join(map(_as_typed, self.values))

    @property
    def values(self) -> list[Any]:
        if isinstance(self.value, list):
            return self.value
        if self.value is None:
            return []
        return [self.value]

    @property
    def cel(self) -> str:
        if self.operator == "has":
            is_there = _is_there(self.path)
        else:
            is_there = ""
        return OPERATORS[self.operator][1].format(path=self.path, value=readable(self.value), is_there=is_there)

    def __str__(self) -> str:
        return f"{label_of(self.path)} {OPERATORS[self.operator][0]} {self.typed_value}".strip()

    def implies(self, other: "Comparison") -> bool:
        """Say whether the other plainly holds wherever this one does."""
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
        """Say whether the other plainly fails wherever this one holds."""
        if self.path == other.path and {self.operator, other.operator} <= {"==", "in"}:
            return not any(mine == theirs for mine in self.values for theirs in other.values)
        return other.operator in _OPPOSITES and self.implies(replace(other, operator=_OPPOSITES[other.operator]))

    def expects(self, value: Any) -> bool:
        """Say whether the value is of a kind that this compares it with."""
        return not self.values or kind_of(value) in map(kind_of, self.values)


def _is_there(path: str) -> str:
    """CEL's `has` takes only a plain name, so any other is looked for with `in`."""
    *parents, key = conditions.compiled(path).tree.argument or ()
    if _step(key).startswith("."):
        return f"has({path})"
    return f"{readable(key)} in {path_to(parents)}"


def _as_typed(value: Any) -> str:
    """Text is in quotes only where it could be taken for something else."""
    is_plain = isinstance(value, str) and not re.fullmatch(r"(?is)true|false|[-+\d.]*|\s.*|.*\s|.*,.*", value)
    if is_plain:
        return str(value)
    if isinstance(value, str):
        return f'"{value}"'
    return readable(value)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def label_of(path: str) -> str:
    named = {"requester": "who asked", THE_CALL: "the call"}
    return named.get(path) or path.removeprefix("args").removeprefix(".")


def path_of(label: str) -> str:
    """Read a name as a person types it, with dots between an argument and those inside it."""
    return path_to([key.strip() for key in label.removeprefix("args.").split(".")])


def path_to(keys: Sequence[str]) -> str:
    return "args" + "".join(map(_step, keys))


def _step(key: str) -> str:
    is_a_plain_name = key.isascii() and key.isidentifier() and not _KEYWORDS.fullmatch(key)
    if is_a_plain_name:
        return f".{key}"
    return f"[{readable(key)}]"


def leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the keys and the value of each argument. Objects are opened, down to the third level."""
    if isinstance(value, dict) and value and len(keys) < 3:
        for key, each in value.items():
            yield from leaves(each, (*keys, key))
    elif keys:
        yield keys, value


def as_condition(comparisons: Sequence[Comparison]) -> str:
    return " && ".join(each.cel for each in comparisons)


def condition_for_only(arguments: dict[str, Any]) -> str:
    """Write a condition that holds for these very arguments, and for no others."""
    if not arguments:
        return "size(args) == 0"
    each_value = [Comparison(path_to([name]), "==", value) for name, value in arguments.items()]
    return as_condition([*each_value, Comparison(THE_CALL, "only", list(arguments))])


def read_condition(text: str) -> list[Comparison] | None:
    """List a condition's comparisons. It is None if it is faulty, or more than comparisons that must all hold."""
    if not text:
        return []
    try:
        parts = _joined_by_and(conditions.compiled(text).tree)
    except ValueError:
        return None
    found: list[Comparison] = []
    for part in parts:
        comparison = _comparison(part)
        if comparison:
            found.append(comparison)
        elif not (found and _is_not_null(part, found[-1])):
            return None
    return found


def _joined_by_and(node: Node) -> list[Node]:
    if node.kind != "&&":
        return [node]
    return [part for child in node.children for part in _joined_by_and(child)]


def _is_not_null(node: Node, previous: Comparison) -> bool:
    """Say whether this is the second half of "is given"."""
    is_about_it = node.kind == "!=" and _path(node.children[0]) == previous.path
    return previous.operator == "has" and is_about_it and node.children[1].is_null


def _comparison(node: Node) -> Comparison | None:
    match node:
        case Node("function", "has", (field,)) if field.argument:
            return Comparison(path_to(field.argument), "has")
        case Node("in", _, (key, parent)) if parent.argument == () and key.text_value is not None:
            return Comparison(path_to([key.text_value]), "has")
        case Node("in", _, (subject, listed)):
            return _with(_path(subject), "in", _scalars(listed))
        case Node("method", "all", (subject, name, Node("in", _, (each, listed)))) if subject.argument == ():
            is_of_each_name = (each.kind, each.word) == ("name", name.word)
            if is_of_each_name:
                return _with(THE_CALL, "only", _scalars(listed))
            return None
        case Node("method", method, (subject, part)) if method in OF_TEXT:
            return _with(_path(subject), method, part.text_value)
        case Node(sign, _, (left, right)) if sign in _WITH_SIDES_SWAPPED:
            as_written = _with(_path(left), sign, _scalar(right))
            return as_written or _with(_path(right), _WITH_SIDES_SWAPPED[sign], _scalar(left))
    return None


def _with(path: str | None, sign: str, value: Any) -> Comparison | None:
    if path is None or value is None:
        return None
    return Comparison(path, sign, value)


def _path(node: Node) -> str | None:
    if (node.kind, node.word) == ("name", "requester"):
        return "requester"
    if node.argument:
        return path_to(node.argument)
    return None


def _scalar(node: Node) -> Any:
    """Read text, a number, or a yes or no. Anything else is None, and so is text that no one-line box can hold."""
    if node.kind == "literal":
        value = node.value
    else:
        value = None
    if isinstance(value, str):
        if value.isprintable():
            return value
        return None
    if isinstance(value, int | float):
        return value
    return None


def _scalars(node: Node) -> list[Any] | None:
    values = [_scalar(each) for each in node.children]
    if node.kind == "list" and values and None not in values:
        return values
    return None
