"""JSON values, laid out for reading."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from approvals.core.masks import MASK
from approvals.core.values import as_dicts, as_text, readable

from . import html_preview, lossless_json
from .lossless_json import Number, Object
from .text import fold, folded, has_hidden, visible

# Beyond these, a tree is harder to read than the indented JSON, and slow to draw.
_MOST_NODES = 1000
_MOST_DEPTH = 6
_LONG_TREE = 30
_GLIMPSE = 110
_LONGEST_TO_GLIMPSE = 100_000
_LONGEST_VALUE_IN_A_LINE = 40
# Without its quotes, such text would pass for another kind of value, or lose a space at one end.
_NEEDS_QUOTES = re.compile(
    r"""\A(?:[\s"'\[{]|\Z)|\s\Z|\A(?:true|false|null|[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?)\Z""", re.IGNORECASE
)

# It takes an argument's dotted path and its value, and gives None to leave the value to the usual layout.
Draw = Callable[[str, Any], SafeString | None]


def _as_usual(path: str, value: Any) -> None:
    return None


@dataclass(frozen=True)
class Arguments:
    text: str
    html: SafeString
    warnings: list[str]


def arguments(text: str, draw: Draw = _as_usual) -> Arguments:
    """Give a call's arguments, from their raw text, with whatever could mislead a reader pointed out."""
    try:
        value = lossless_json.read(text)
    except ValueError:
        return Arguments(text, block(text), ["These arguments cannot be read as JSON. They are shown as received."])
    parts = [part for part, _ in lossless_json.walk(value)]
    objects = [part for part in parts if isinstance(part, Object)]
    texts = [part for part in parts if isinstance(part, str)] + [key for each in objects for key, _ in each.pairs]
    warnings = []
    if repeated := sorted({key for each in objects for key in each.repeated}):
        keys = ", ".join(map(readable, repeated))
        warnings.append(f"Repeated key: {keys}. Most programs use the last value, but the tool may use another.")
    if any(map(has_hidden, texts)):
        warnings.append("The arguments hold invisible or direction-changing characters, shown here by their codes.")
    if draw is _as_usual and (links := [link for each in texts for link in html_preview.misleading_links(each)]):
        named = " ".join(links[0].text.split())[:80]
        warnings.append(f"A link in the arguments reads “{named}”, but leads to {links[0].host or 'no web address'}.")
    if value == Object([]):
        html = mark_safe('<p class="muted">No arguments.</p>')
    else:
        html = tree(value, draw)
    return Arguments(text, html, warnings)


def block(text: str) -> SafeString:
    return folded(format_html('<pre class="code">{}</pre>', visible(text)), text)


def tree(value: Any, draw: Draw = _as_usual) -> SafeString:
    """Draw a value that is in its exact form."""
    depths = [depth for _, depth in islice(lossless_json.walk(value), _MOST_NODES + 1)]
    if len(depths) > _MOST_NODES or max(depths) > _MOST_DEPTH:
        return block(lossless_json.written(value))
    return format_html('<div class="value">{}</div>', _node(value, draw, ()))


def _node(value: Any, draw: Draw, path: tuple[str, ...]) -> SafeString:
    if isinstance(value, str) and MASK.fullmatch(value):
        return format_html('<span class="mask">{}</span>', value)
    if drawn := draw(".".join(path), value):
        return drawn
    if isinstance(value, Object) and value.pairs:
        repeated = value.repeated
        flag = mark_safe(' <span class="flag">repeated</span>')
        rows = [
            (visible(key) or '""', flag if key in repeated else "", _node(child, draw, (*path, key)))
            for key, child in value.pairs
        ]
        return format_html("<dl>{}</dl>", format_html_join("", "<div><dt>{}{}</dt><dd>{}</dd></div>", rows))
    if isinstance(value, list) and value:
        nodes = ([_node(each, draw, path)] for each in value)
        entries = format_html("<ol>{}</ol>", format_html_join("", "<li>{}</li>", nodes))
        if len(value) > _LONG_TREE:
            return fold(entries, f"{len(value):,} entries")
        return entries
    return scalar(value)


def scalar(value: Any) -> SafeString:
    if isinstance(value, str):
        if "\n" in value:
            return block(value)
        kind = "string"
        if _NEEDS_QUOTES.search(value):
            kind = "string quoted"
        return folded(format_html('<span class="{}"><bdi>{}</bdi></span>', kind, visible(value)), value)
    literal = lossless_json.written(value)
    return format_html('<span class="{}">{}</span>', "number" if isinstance(value, Number) else "word", literal)


def result(content: Any) -> SafeString:
    """Give what a tool returned or a message holds: text, JSON or a list of parts."""
    if isinstance(content, str):
        try:
            if content.lstrip().startswith(("{", "[")):
                return tree(lossless_json.read(content))
        except ValueError:
            pass
        if content:
            return block(content)
        return mark_safe('<p class="muted">An empty result.</p>')
    parts = as_dicts(content)
    if parts and parts == content and all(as_text(part.get("type")) for part in parts):
        return format_html_join("", '<div class="part">{}</div>', ([_part(part)] for part in parts))
    return tree(lossless_json.of(content))


def _part(part: dict[str, Any]) -> SafeString:
    if part.keys() == {"type", "text"} and isinstance(part["text"], str):
        return result(part["text"])
    rest = tree(lossless_json.of({key: value for key, value in part.items() if key != "type"}))
    return format_html('<p class="caption">{} part, described and not loaded</p>{}', visible(str(part["type"])), rest)


def glimpse(text: str) -> SafeString:
    return visible(in_a_line(text))


def in_a_line(text: str) -> str:
    """Give the start of some arguments, or of a question, on one line. An ellipsis says that there is more."""
    line = " ".join(text[:_LONGEST_TO_GLIMPSE].split())
    with suppress(ValueError):
        if line.startswith("{") and len(text) <= _LONGEST_TO_GLIMPSE:
            line = _in_words(lossless_json.read(text))[1:-1]
    if len(line) > _GLIMPSE:
        return f"{line[:_GLIMPSE]}…"
    return line


def _in_words(value: Any) -> str:
    if isinstance(value, Object):
        pairs = (f"{_in_words(key)}: {_in_words(child)}" for key, child in value.pairs[:_GLIMPSE])
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_in_words, value[:_GLIMPSE]))}]"
    if not isinstance(value, str):
        return lossless_json.written(value)
    if MASK.fullmatch(value):
        return value
    text = value.replace("\n", " ")
    if len(text) > _LONGEST_VALUE_IN_A_LINE:  # One long text must not hide the values after it.
        text = f"{text[:24]}…{text[-9:]}"
    if _NEEDS_QUOTES.search(text) or ", " in text or ": " in text:
        return readable(text)
    return text
