"""Making a condition's comparisons strict about kinds.

To CEL the text "17" is simply not the number 17, though a tool may well take one for the other. So each `==`, `!=`,
`in` and `has` is replaced by a function that fails when it meets two kinds. CEL's own logic does the rest: a failure
counts for nothing beside a false `&&` or a true `||`, and otherwise the condition has no answer.
"""

from collections.abc import Callable, Iterable
from typing import Any

from cel_expr_python import cel

from approvals.core.values import dumps

from .syntax import Node

OF_ANOTHER_KIND = "an argument is of another kind than it expects, such as text or null for a number"
IS_NULL = "an argument is null, which may or may not mean that it is given"
# The kinds of node that need no brackets around them, wherever they stand.
_WHOLE = ("literal", "name", "field", "index", "function", "method", "list", "map")


def written(node: Node) -> str:
    """Write a condition out, with strict comparisons. This raises `ValueError` for what a condition cannot use."""
    parts = [written(child) for child in node.children]
    operands = [part if child.kind in _WHOLE else f"({part})" for child, part in zip(node.children, parts, strict=True)]
    match node.kind:
        case "==" | "!=" if not any(child.is_null for child in node.children):
            if node.kind == "!=":
                negation = "!"
            else:
                negation = ""
            return f"{negation}_equals_({parts[0]}, {parts[1]})"
        case "in":
            listed = node.children[1]
            lists_null = listed.kind == "list" and any(each.is_null for each in listed.children)
            return f"{'_is_null_or_in_' if lists_null else '_is_in_'}({parts[0]}, {parts[1]})"
        case "function" if node.word == "has" and len(parts) == 1:
            [field] = node.children
            return f"_has_({written(field.children[0])}, {dumps(field.word)})"
        case "==" | "!=" | "<" | "<=" | ">" | ">=":  # With `dyn`, a whole number can be compared with a fraction.
            return f"dyn({parts[0]}) {node.kind} {operands[1]}"
        case "&&" | "||" | "+" | "-" | "*" | "/" | "%":
            is_a_chain = node.children[0].kind == node.kind  # Brackets would nest a long one too deeply.
            return f"{parts[0] if is_a_chain else operands[0]} {node.kind} {operands[1]}"
        case "?:":
            return f"{operands[0]} ? {operands[1]} : {operands[2]}"
        case "!":
            return f"!{operands[0]}"
        case "negative":
            return f"-({parts[0]})"
        case "literal" | "name":
            return node.word
        case "field":
            return f"{operands[0]}.{node.word}"
        case "index":
            return f"{operands[0]}[{parts[1]}]"
        case "function":
            return f"{node.word}({', '.join(parts)})"
        case "method":
            return f"{operands[0]}.{node.word}({', '.join(parts[1:])})"
        case "list":
            return f"[{', '.join(parts)}]"
        case "map":
            entries = [f"{key}: {value}" for key, value in zip(operands[::2], parts[1::2], strict=True)]
            return f"{{{', '.join(entries)}}}"
    raise ValueError("A condition cannot build a message, or begin a name with a dot.")


def kind_of(value: Any) -> type:
    """Whole numbers and fractions are one kind."""
    if type(value) is int:
        return float
    return type(value)


def _compared(left: Any, right: Any) -> bool | None:
    """Say whether two values are equal. It is None if that hangs on two values of different kinds."""
    if kind_of(left) is not kind_of(right):
        return None
    if isinstance(left, list):
        return len(left) == len(right) and _all(map(_compared, left, right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and _all(_compared(left[key], right[key]) for key in left)
    return bool(left == right)


def _all(answers: Iterable[bool | None]) -> bool | None:
    given = set(answers)
    if False in given:
        return False
    if None in given:
        return None
    return True


def _equals(left: Any, right: Any) -> bool:
    answer = _compared(left, right)
    if answer is None:
        raise ValueError(OF_ANOTHER_KIND)
    return answer


def _is_in(value: Any, container: Any) -> bool:
    if not isinstance(container, list | dict):
        raise ValueError(OF_ANOTHER_KIND)
    answers = {_compared(value, each) for each in container}
    if True not in answers and None in answers:
        raise ValueError(OF_ANOTHER_KIND)
    # Models often send null for an option that they mean to leave out.
    if True in answers and isinstance(container, dict) and container[value] is None:
        raise ValueError(IS_NULL)
    return True in answers


def _is_null_or_in(value: Any, listed: list[Any]) -> bool:
    return value is None or _is_in(value, [each for each in listed if each is not None])


def _has(container: Any, key: str) -> bool:
    if not isinstance(container, dict):
        raise ValueError(OF_ANOTHER_KIND)
    return _is_in(key, container)


def _declared(name: str, function: Callable[[Any, Any], bool]) -> cel.FunctionDecl:
    overload = cel.Overload(name, cel.Type.BOOL, [cel.Type.DYN, cel.Type.DYN], impl=function)
    return cel.FunctionDecl(name, [overload])


FUNCTIONS = cel.CelExtension(
    "strict_comparisons",
    [
        _declared("_equals_", _equals),
        _declared("_is_in_", _is_in),
        _declared("_is_null_or_in_", _is_null_or_in),
        _declared("_has_", _has),
    ],
)
