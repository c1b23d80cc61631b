"""Finding the keys and values in text that holds JSON, even if it is cut short or stands in a sentence.

A parser would refuse such text, and could not write valid text back in the agent's own spelling.
"""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from .limits import Limits

Path = tuple[str, ...]  # These keys lead to a value. A list adds none.

_DOUBLE_QUOTED = r'"(?P<double>(?:[^"\\]++|\\.?)*+)(?P<double_end>")?'
# Python prints a dict with single quotes, and JavaScript prints an object with bare keys too.
_SINGLE_QUOTED = r"(?:(?<!\w)|(?<=\bb))'(?P<single>(?:[^'\\]++|\\.?)*+)(?P<single_end>')?"
_BARE_KEY = r"(?<![\w$])(?P<bare>[A-Za-z_$][\w$]*+)\s*+:(?!//)"
_NUMBER = r"(?<![\w.])(?P<number>-?\d[\d.eE+-]*)"
_LITERAL = rf"(?P<literal>{_DOUBLE_QUOTED}|{_SINGLE_QUOTED})(?P<colon>\s*+:)?"
_TOKEN = re.compile(rf"{_LITERAL}|{_BARE_KEY}|{_NUMBER}|[][{{}}]", re.DOTALL)
# An object begins with a key. JSON that is quoted as a text has a backslash before its first key.
_START_IN_A_SENTENCE = re.compile(
    r"""\A\s*+(?:\{|\[\s*+[\[{"])|\{\s*+(?:"[^"]{0,500}"|'[^']{0,500}'|[\w$]++)\s*+:|"[\[{ ]{1,20}\\"""
)
_ESCAPE = re.compile(r"""(?P<valid>\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])|\\'|["\\]""")
_ESCAPES_IN_JSON = {"\\'": "'", '"': '\\"', "\\": "\\\\"}


class Kind(Enum):
    KEY = auto()
    TEXT = auto()
    NUMBER = auto()


class Scalar(NamedTuple):
    kind: Kind
    start: int
    end: int
    path: Path
    value: str  # Its quotes and escapes are taken away.
    is_cut: bool = False  # The text ends inside it.


def scalars(text: str, path: Path = (), *, is_json: bool) -> Iterator[Scalar]:
    """Give each key, text and number. Unless the whole text `is_json`, only those within an object count."""
    containers: list[Path] = []
    position = 0
    while token := _next_token(text, position, is_inside=is_json or bool(containers)):
        position = token.end()
        if token["number"]:
            yield Scalar(Kind.NUMBER, *token.span(), path, token["number"])
        elif token["bare"] and containers:
            path = (*containers[-1][: Limits.json_depth], token["bare"])
        elif token["literal"]:
            value = _unescaped(token["double"] or token["single"] or "")
            if token["colon"] and containers:
                yield Scalar(Kind.KEY, *token.span("literal"), containers[-1], value)
                path = (*containers[-1][: Limits.json_depth], value)
            else:
                is_cut = not (token["double_end"] or token["single_end"])
                yield Scalar(Kind.TEXT, *token.span("literal"), path, value, is_cut)
        elif token[0] in ("[", "{"):
            containers.append(path)
        elif containers:
            path = containers.pop()


def _next_token(text: str, position: int, *, is_inside: bool) -> re.Match[str] | None:
    if is_inside:
        return _TOKEN.search(text, position)
    start = _START_IN_A_SENTENCE.search(text, position)
    return start and _TOKEN.search(text, start.start())


def _unescaped(body: str) -> str:
    if "\\" not in body:
        return body
    as_json = _ESCAPE.sub(lambda escape: escape["valid"] or _ESCAPES_IN_JSON[escape[0]], body)
    return str(json.loads(f'"{as_json}"', strict=False))
