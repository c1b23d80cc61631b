"""Text in which nothing can hide."""

import html
import re
import unicodedata
from itertools import groupby

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

_BEYOND_ASCII = re.compile(r"[^\x20-\x7e\n\t]+")
# Unicode files these as letters, marks or symbols, yet they draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U000e0100-\U000e01ef]"
)
# Emoji and several scripts need these, and prose is not what gets approved.
_USUAL_IN_PROSE = frozenset("\r\u00a0\u200c\u200d\u202f\u3000\ufe0e\ufe0f")
_LONG_LINES = 14
_LONG_CHARACTERS = 1200


def is_hidden(character: str) -> bool:
    if character in " \n\t":
        return False
    return unicodedata.category(character)[0] in "CZ" or bool(_BLANK.match(character))


def has_hidden(text: str) -> bool:
    return any(is_hidden(character) for run in _BEYOND_ASCII.findall(text) for character in set(run))


def visible(text: str, *, prose: bool = False) -> SafeString:
    """Give HTML in which each invisible or direction-changing character is a label."""

    def hidden(character: str) -> bool:
        return is_hidden(character) and not (prose and character in _USUAL_IN_PROSE)

    def labelled(match: re.Match[str]) -> str:
        if not any(map(hidden, set(match[0]))):
            return match[0]
        runs = ((is_run_hidden, "".join(run)) for is_run_hidden, run in groupby(match[0], hidden))
        return "".join(_label(run) if is_run_hidden else run for is_run_hidden, run in runs)

    return mark_safe(_BEYOND_ASCII.sub(labelled, html.escape(text)))


def _label(run: str) -> str:
    codes = []
    for character, same in groupby(run):
        codes.append(f"U+{ord(character):04X}")
        if (count := len(list(same))) > 1:
            codes.append(f"({count} times)")
    name = unicodedata.name(run[0], "control or unassigned character").capitalize()
    return f'<span class="unseen" title="{name}">{" ".join(codes)}</span>'


def escaped(json_text: str) -> str:
    """Give JSON with its hidden characters as escapes, for a text box, which can show no labels."""

    def escape(character: str) -> str:
        units = character.encode("utf-16-be", "surrogatepass").hex()
        return "".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4))

    return _BEYOND_ASCII.sub(lambda run: "".join(escape(c) if is_hidden(c) else c for c in run[0]), json_text)


def plain(text: str) -> str:
    """Give the text for a title or a menu, where there can be no markup."""
    return _BEYOND_ASCII.sub(
        lambda run: "".join(f"[U+{ord(c):04X}]" if is_hidden(c) and c not in _USUAL_IN_PROSE else c for c in run[0]),
        text,
    )


def folded(markup: SafeString, text: str) -> SafeString:
    """Give the markup of a text. If that is long, it is folded, and says how much there is."""
    lines = text.count("\n") + 1
    if lines <= _LONG_LINES and len(text) <= _LONG_CHARACTERS:
        return markup
    return fold(markup, f"{lines:,} lines" if lines > _LONG_LINES else f"{len(text):,} characters")


def fold(markup: SafeString, size: str) -> SafeString:
    return format_html(
        '<div class="fold"><div class="fold-body">{}</div>'
        '<details><summary><span class="when-closed">Show all {}</span><span class="when-open">Show less</span>'
        "</summary></details></div>",
        markup,
        size,
    )
