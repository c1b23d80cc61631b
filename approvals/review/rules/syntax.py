"""A condition's syntax tree, so that nothing depends on how the condition is spelled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cel_expr_python import cel

# The parser gives each of these operators a node of its own, which holds the left side if there is one.
_OPERATORS = {
    "relation_eq": "==",
    "relation_ne": "!=",
    "relation_lt": "<",
    "relation_le": "<=",
    "relation_gt": ">",
    "relation_ge": ">=",
    "relation_in": "in",
    "addition_add": "+",
    "addition_sub": "-",
    "multiplication_mul": "*",
    "multiplication_div": "/",
    "multiplication_mod": "%",
    "unary_not": "!",
    "unary_neg": "negative",
}
# The parser has a node for each level of precedence. With a single child, these say nothing.
_LEVELS = frozenset(
    {"expr", "conditionalor", "conditionaland", "relation", "addition", "multiplication", "unary", "member"}
    | {"primary", "paren_expr"}
)
_KINDS = {
    "expr": "?:",
    "conditionalor": "||",
    "conditionaland": "&&",
    "ident": "name",
    "member_dot": "field",
    "member_index": "index",
    "ident_arg": "function",
    "member_dot_arg": "method",
    "list_lit": "list",
    "map_lit": "map",
}


@dataclass(frozen=True)
class Node:
    """A part of a condition. Brackets that only group, spaces and comments have no node.

    Its `kind` is an operator, `literal`, or a value of `_KINDS`. A method's first child is what it is called on, and a
    map's children are its keys and values in turn.
    """

    kind: str
    word: str  # It holds a name, or the text of a literal.
    children: tuple["Node", ...]

    @property
    def is_null(self) -> bool:
        return self.kind == "literal" and self.word == "null"

    @property
    def value(self) -> Any:
        """Give the value of a literal."""
        return cel.NewEnv().compile(self.word).eval().plain_value()

    @property
    def text_value(self) -> str | None:
        """Give the text that it stands for, if it is text in quotes."""
        if self.kind == "literal" and isinstance(value := self.value, str):
            return value
        return None

    @property
    def argument(self) -> tuple[str, ...] | None:
        """Give the keys that lead from `args` to the argument that it names, if it names one.

        `args` itself has none.
        """
        if self.kind == "name" and self.word == "args":
            return ()
        if self.kind not in ("field", "index") or (parent := self.children[0].argument) is None:
            return None
        key: str | None
        if self.kind == "field":
            key = self.word
        else:
            key = self.children[1].text_value
        if key is None:
            return None
        return (*parent, key)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def parse(text: str) -> Node:
    """Read a condition. This raises `ValueError` if it is not CEL."""
    tree = _parsers_tree(text)
    nodes: dict[int, Node] = {}
    for each in tree.iter_subtrees():  # Children come before their parents.
        words = [str(child) for child in each.children if isinstance(child, str)]
        children = [nodes[id(child)] for child in each.children if not isinstance(child, str)]
        kind = str(each.data)
        if kind in _LEVELS and len(children) == 1:
            nodes[id(each)] = children[0]
            continue
        if children and children[0].kind in _OPERATORS:
            kind = _OPERATORS[children[0].kind]
            children = [*children[0].children, children[1]]
        elif children and children[-1].kind in ("exprlist", "mapinits"):
            children = [*children[:-1], *children[-1].children]
        nodes[id(each)] = Node(_KINDS.get(kind, kind), words[0] if words else "", tuple(children))
    return nodes[id(tree)]


def _parsers_tree(text: str) -> Any:
    # The parser takes a quarter of a second to load, so only a process that meets a condition pays for it.
    from celpy.celparser import CELParseError, CELParser

    while True:
        try:
            return CELParser().parse(text)
        except CELParseError as error:
            line = error.line or 1
            column = error.column or 1
        at = sum(len(each) + 1 for each in text.split("\n")[: line - 1]) + column - 1
        before = text[:at].rstrip()
        if not (before.endswith(",") and text[at : at + 1] in ("]", "}")):
            raise ValueError(f"The condition cannot be read at line {line}, character {column}.")
        # CEL allows a comma after the last entry of a list or map, and this parser does not.
        text = f"{before[:-1]} {text[len(before) :]}"
