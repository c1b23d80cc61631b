"""Drawing arguments in the way that their tool's `show` setting asks for. The literal text is one click away."""

import re
from typing import Any

import sqlparse
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString
from sqlparse.exceptions import SQLParseError

from approvals.core.masks import MASK
from approvals.core.tools import PLACEHOLDER, Description, Format, link_for, value_at
from approvals.core.values import parsed

from . import diff, html_preview, values
from .lossless_json import Number, Object
from .text import folded

_LONGEST_SQL = 5000
_BEGINS_LIKE_SQL = re.compile(
    r"\s*(select|insert|update|delete|with|merge|alter|create|drop|truncate)\s", re.IGNORECASE
)
# Databases disagree on where a comment or a quoted text ends, so a line break could change what such SQL seems to say.
_UNSAFE_TO_LAY_OUT = re.compile(r"--|/\*|[#\\\n$]")
_SIDES = ({"before", "after"}, {"old", "new"})
_KINDS_OF_LINE = {"+": "added", "-": "removed"}


def arguments(text: str, description: Description) -> values.Arguments:
    """Lay a call's masked arguments out."""
    if not description.show:
        return values.arguments(text)

    def draw(path: str, value: Any) -> SafeString | None:
        how = description.show.get(path)
        if how == Format.DIFF:
            return _diff(value)
        if how == Format.HTML:
            return _html(value)
        if how == Format.CODE:
            return _code(value)
        return _link(how, path, value, parsed(text)) if how else None

    return values.arguments(text, draw)


def _with_literal_text(drawn: SafeString, text: str) -> SafeString:
    return format_html(
        '<div class="formatted stack">{}<details class="aside-details"><summary>The exact text, which is what you '
        "approve</summary>{}</details></div>",
        drawn,
        values.block(text),
    )


def _html(value: Any) -> SafeString | None:
    if not isinstance(value, str) or not 0 < len(value) <= html_preview.LONGEST:
        return None
    preview = html_preview.preview_of(value)
    context = {"preview": preview, "links": preview.links[: html_preview.MOST_LINKS]}
    context["more_links"] = max(len(preview.links) - html_preview.MOST_LINKS, 0)
    return _with_literal_text(render_to_string("web/parts/html_preview.html", context), value)


def _code(value: Any) -> SafeString | None:
    if not isinstance(value, str):
        return None
    laid_out = _laid_out_if_sql(value)
    if laid_out == value:
        return values.block(value)
    return _with_literal_text(values.block(laid_out), value)


def _laid_out_if_sql(code: str) -> str:
    if len(code) > _LONGEST_SQL or not _BEGINS_LIKE_SQL.match(code) or _UNSAFE_TO_LAY_OUT.search(code):
        return code
    try:
        laid_out = str(sqlparse.format(code, reindent=True))
    except SQLParseError:
        return code
    if "".join(laid_out.split()) != "".join(code.split()):
        return code
    return laid_out.strip()


def _diff(value: Any) -> SafeString | None:
    """It takes a unified diff, or an object that holds only the two sides."""
    if isinstance(value, str):
        lines = [_line_of_a_diff(line) for line in value.removesuffix("\n").split("\n")]
        drawn = render_to_string("web/parts/diff.html", {"changes": [diff.Change("", lines)]})
        return _with_literal_text(folded(drawn, value), value)
    if isinstance(value, Object) and len(value.pairs) == 2 and (sides := dict(value.pairs)).keys() in _SIDES:
        changes = list(diff.changes(sides.get("before", sides.get("old")), sides.get("after", sides.get("new"))))
        drawn = render_to_string("web/parts/diff.html", {"changes": changes})
        whole = format_html(
            '<details class="aside-details"><summary>Both in full</summary>{}</details>', values.tree(value)
        )
        return format_html('<div class="formatted stack">{}{}</div>', drawn, whole) if changes else None
    return None


def _line_of_a_diff(line: str) -> diff.Line:
    if line[:1] in _KINDS_OF_LINE and not line.startswith(("+++ ", "--- ")):
        return diff.Line(_KINDS_OF_LINE[line[0]], line[1:])
    return diff.Line("same", line.removeprefix(" "))


def _link(template: str, path: str, value: Any, all_arguments: Any) -> SafeString | None:
    if not isinstance(value, str | Number):
        return None
    filling = {name: value_at(all_arguments, name) for name in PLACEHOLDER.findall(template)}
    filling[path] = value.literal if isinstance(value, Number) else value  # In a list, each entry has its own link.
    address = link_for(template, filling)
    if not (host := html_preview.host_of(address)) or MASK.search(str(filling)):
        return None
    link = '{} <a class="host" href="{}" target="_blank" rel="noopener noreferrer">Open on {}</a>'
    return format_html(link, values.scalar(value), address, host)
