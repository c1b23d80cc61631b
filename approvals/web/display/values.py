"""JSON values, laid out for reading."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from approvals.core.values import as_dicts, as_text, readable

from . import lossless_json
from .lossless_json import Number, Object
from .text import fold, folded, has_hidden, visible

# Beyond these, a tree is harder to read than the indented JSON, and slow to draw.
_MOST_NODES = 1000
_MOST_DEPTH = 6
_LONG_TREE = 30
_GLIMPSE = 110
_JSON_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')


@dataclass(frozen=True)
class Arguments:
    text: str
    html: SafeString
    warnings: list[str]


def arguments(text: str) -> Arguments:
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
    if value == Object([]):
        html = mark_safe('<p class="muted">No arguments.</p>')
    else:
        html = tree(value)
    return Arguments(text, html, warnings)


def block(text: str) -> SafeString:
    return folded(format_html('<pre class="code">{}</pre>', visible(text)), text)


def tree(value: Any) -> SafeString:
    """Draw a value that is in its exact form."""
    depths = [depth for _, depth in islice(lossless_json.walk(value), _MOST_NODES + 1)]
    if len(depths) > _MOST_NODES or max(depths) > _MOST_DEPTH:
        return block(lossless_json.written(value))
    return format_html('<div class="value">{}</div>', _node(value))


def _node(value: Any) -> SafeString:
    if isinstance(value, Object) and value.pairs:
        repeated = value.repeated
        flag = mark_safe(' <span class="flag">repeated</span>')
        rows = [(visible(key) or '""', flag if key in repeated else "", _node(child)) for key, child in value.pairs]
        return format_html("<dl>{}</dl>", format_html_join("", "<div><dt>{}{}</dt><dd>{}</dd></div>", rows))
    if isinstance(value, list) and value:
        entries = format_html("<ol>{}</ol>", format_html_join("", "<li>{}</li>", ([_node(each)] for each in value)))
        if len(value) > _LONG_TREE:
            return fold(entries, f"{len(value):,} entries")
        return entries
    if isinstance(value, str):
        if "\n" in value:
            return block(value)
        return folded(format_html('<span class="string"><bdi>{}</bdi></span>', visible(value)), value)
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
    """Give the start of some arguments, on one line. An ellipsis says that there is more."""
    line = text.strip().removeprefix("{").removesuffix("}")
    if len(line) > _GLIMPSE and text.lstrip().startswith("{"):  # One long text must not hide the values after it.
        line = _JSON_TEXT.sub(
            lambda each: each[0] if len(each[0]) <= 40 else f"{each[0][:24]}…{each[0][-9:]}", line[:5000]
        )
    return visible(line if len(line) <= _GLIMPSE else line[:_GLIMPSE] + "…")
