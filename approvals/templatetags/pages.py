"""The pages' tags and filters."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django import template
from django.conf import settings
from django.db.models import Model
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import get_text_list

from approvals.access import Rights
from approvals.core.values import readable, walk
from approvals.core.votes import voter_in_words
from approvals.models import SlackConnection, ToolCall
from approvals.notifications import outbox
from approvals.presenting.presenter import Presenter
from approvals.web.base import actor_of
from approvals.web.display import diff, labels, lossless_json, markdown, text, values

register = template.Library()
register.filter("result", values.result)
register.filter("code", values.block)
register.filter("glimpse", values.glimpse)
register.filter("in_a_line", values.in_a_line)
register.filter("as_json", readable)
register.filter("plain", lambda value: text.plain(str(value)))
register.filter("visible", lambda value: text.visible(str(value)))
register.filter("tree", lambda value: values.tree(lossless_json.of(value)))
register.filter("indented", lambda value: values.block(lossless_json.written(lossless_json.of(value))))
register.filter("heading", lambda name: labels.HEADINGS.get(name, name))
register.filter("whether_it_ran", labels.whether_it_ran)
register.filter("witness", labels.witness)
register.filter("label", lambda status: labels.BADGES[status][0])


@register.filter
def shown(rows: Iterable[Model]) -> list[Model]:
    """Mask rows that a template has read for itself."""
    return Presenter().all_shown(rows)


@register.filter
def prose(value: Any) -> SafeString:
    said = str(value).strip()
    return text.folded(format_html('<div class="prose" dir="auto">{}</div>', text.visible(said, prose=True)), said)


@register.filter
def agents_prose(value: Any, arguments: Any = None) -> SafeString:
    """Make markdown, unless rendering it would change how it quotes one of these arguments."""
    said = str(value).strip()
    html = markdown.rendered(said, (part for part in walk(arguments) if isinstance(part, str)))
    if html is None:
        return prose(said)
    body = text.folded(format_html('<div class="prose markdown" dir="auto">{}</div>', html), said)
    source = '<details class="aside-details"><summary>Source</summary><pre class="code">{}</pre></details>'
    return body + format_html(source, text.visible(said))


@register.filter
def arguments_line(call: ToolCall) -> SafeString:
    """Give the start of a call's arguments, as edited if they were."""
    return values.glimpse(call.arguments_as_text)


@register.filter
def marked(changed: diff.Line) -> SafeString:
    parts = changed.parts or [(changed.text, False)]
    each = (format_html("<mark>{}</mark>" if is_new else "{}", text.visible(part)) for part, is_new in parts)
    return mark_safe("".join(each))


@register.filter
def line(value: Any) -> SafeString:
    return format_html("<bdi>{}</bdi>", text.visible(str(value), prose=True))


@register.filter
def voters(names: list[str]) -> SafeString:
    return line(str(get_text_list([voter_in_words(name) for name in names], "and")))


@register.filter
def percent(share: float | None) -> str:
    if share is None:
        return "none"
    if 0 < share < 0.01:
        return "under 1%"
    return f"{share:.0%}"


@register.filter
def wait(seconds: float | None) -> str:
    if seconds is None:
        return "no wait"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


@register.filter
def paragraphs(given: str | list[str]) -> SafeString:
    """Make one or several, of the console's own text, in which setting names are in backticks."""
    if isinstance(given, str):
        parts = [given]
    else:
        parts = given
    each = (re.sub(r"`([\w: -]+)`", r"<code>\1</code>", text.visible(part)) for part in parts)
    return format_html_join("", "<p>{}</p>", ([mark_safe(part)] for part in each))


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<span class="icon icon-{}"></span>', name)


@register.simple_tag
def badge(status: str) -> SafeString:
    label, symbol, tone = labels.BADGES[status]
    return format_html('<span class="badge tone-{}">{}{}</span>', tone, icon(symbol), label)


@register.simple_tag
def mark(status: str) -> SafeString:
    """Make a badge where there is room only for its icon."""
    label, symbol, tone = labels.BADGES[status]
    return format_html(
        '<span class="mark tone-{0}" role="img" aria-label="{1}" title="{1}">{2}</span>', tone, label, icon(symbol)
    )


@register.simple_tag
def when(moment: datetime, style: str = "ago") -> SafeString:
    """Make a time that the page keeps current. The style is `ago`, `age`, `left` (a countdown) or `exact`."""
    length = labels.span(timezone.now() - moment)
    exactly = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    if moment > timezone.now():
        left = f"{length} left"
    else:
        left = "expired"
    shown = {"ago": f"{length} ago", "age": length, "left": left, "exact": exactly}[style]
    return format_html(
        '<time datetime="{}" data-style="{}" title="{}">{}</time>', moment.isoformat(), style, exactly, shown
    )


@register.simple_tag
def is_admin(request: HttpRequest) -> bool:
    return actor_of(request).rights.is_admin


@register.simple_tag
def rights_of(request: HttpRequest) -> Rights:
    return actor_of(request).rights


@register.simple_tag
def passwords_are_on() -> bool:
    return bool(settings.PASSWORDS)


@register.simple_tag
def failing_receivers() -> int:
    return outbox.failing_count()


@register.simple_tag
def slack_is_on() -> bool:
    return bool(settings.SLACK_BOT_TOKEN)


@register.simple_tag
def slack_outage() -> SlackConnection | None:
    if slack_is_on() and not (connection := SlackConnection.current()).is_up:
        return connection
    return None
