"""Reading, writing and comparing JSON values without losing what they say."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from .limits import LimitExceeded, Limits

Json = dict[str, Any]

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _float(literal: str) -> float | str:
    number = float(literal)
    if math.isfinite(number):
        return number
    return literal


def _int(literal: str) -> int | str:
    try:
        return int(literal)
    except ValueError:  # Python refuses integers of thousands of digits
        return literal


# Numbers that JSON cannot write back (NaN, 1e999) are kept as their text.
_DECODER = json.JSONDecoder(parse_float=_float, parse_int=_int, parse_constant=str, strict=False)
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def loads(text: str, max_depth: int = Limits.json_depth) -> Any:
    """Parse JSON tolerantly. Raises `LimitExceeded` if it is too deep, and `ValueError` if it is not JSON."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise _too_deep(max_depth) from None
    if text.count("{") + text.count("[") > max_depth:
        check_depth(value, max_depth)
    return value


def check_depth(value: Any, max_depth: int) -> None:
    level = [value]
    for _ in range(max_depth):
        level = [child for parent in level for child in _children(parent) if isinstance(child, dict | list)]
        if not level:
            return
    raise _too_deep(max_depth)


def _too_deep(max_depth: int) -> LimitExceeded:
    return LimitExceeded(f"JSON is nested more than {max_depth} levels deep")


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list):
        return value
    return []


def walk(value: Any) -> Iterator[Any]:
    """Give the value and everything inside it."""
    stack = [value]
    while stack:
        yield (current := stack.pop())
        stack += _children(current)


def parsed(text: str | None) -> Any:
    """Give the value that the text holds, or the text itself if it is not JSON."""
    try:
        if text is None:
            return None
        return loads(text)
    except ValueError:
        return text


def dumps(value: Any) -> str:
    """Give compact ASCII JSON, which survives any database, header or log."""
    return _ENCODER.encode(value)


def readable(value: Any) -> str:
    """Give JSON for people and models. Only a lone surrogate, which no encoding can carry, stays escaped."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def canonical(value: Any) -> str:
    """Give one spelling per value: key order and `1.0` against `1` do not matter, `1` against `true` does."""
    return json.dumps(_whole_numbers(value), sort_keys=True, separators=(",", ":"))


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_numbers(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(child) for child in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def same(left: Any, right: Any) -> bool:
    return canonical(left) == canonical(right)


def digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(canonical(value).encode()).hexdigest()


def storable(text: str) -> str:
    """Give the text with NUL and lone surrogates, which databases refuse, spelled as JSON escapes."""
    if text.isascii() and "\0" not in text:
        return text
    return _UNSTORABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def as_text(value: Any) -> str:
    """Give a field that should be a string. Numeric ids are tolerated; anything else counts as absent."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    return ""


def as_dict(value: Any, *path: str) -> Json:
    """Give the object at the path, or an empty one."""
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        else:
            value = None
    if isinstance(value, dict):
        return value
    return {}


def as_dicts(value: Any) -> list[Json]:
    """Give the objects in a field that should be a list of them."""
    if isinstance(value, list):
        return [each for each in value if isinstance(each, dict)]
    return []


def optional(source: Json, /, **types: type) -> Json:
    """Give the fields that are present and of their type. A null counts as absent."""
    present = {name: source[name] for name in types if source.get(name) is not None}
    return {name: value for name, value in present.items() if isinstance(value, types[name])}


def as_json_text(value: Any) -> str:
    """Give arguments as text, whether the agent sent them as text or as a value."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return readable(value)


def content_text(content: Any) -> str:
    """Give the text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "".join(as_text(part.get("text")) for part in as_dicts(content))
