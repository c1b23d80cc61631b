"""An agent's prose, which is Markdown. It can load nothing, and can hide no word and no link's destination."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from urllib.parse import unquote, urlsplit

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from .text import visible

# A message is drawn again and again while it streams. A table's short rows are filled up with cells.
_LONGEST = 20_000
_MOST_CELLS = 10_000
_DEEPEST = 30
_MARKUP = frozenset(string.punctuation + " \t\r\n")
_PLAIN_TAGS = frozenset({"blockquote", "em", "s", "strong", "table", "tbody", "thead", "tr", "ul", "ol"})
_PART_OF_A_VALUE = frozenset(string.ascii_letters + string.digits + "/\\")

# This preset reads no HTML. Without escapes, a Windows path keeps its backslashes.
_parser = MarkdownIt("js-default").disable(["image", "reference", "entity", "escape"])


def rendered(source: str, literals: Iterable[str] = ()) -> SafeString | None:
    """Give None if it is best shown as written: it has no markup, or rendering would lose a word or change one."""
    if (root := _tree(source)) is None:
        return None
    shown = "".join(_texts(root))
    addresses = [unquote(str(each.attrs["href"])) for each in root.walk() if each.type == "link" and not each.markup]
    is_plain = "".join(shown.split()) == "".join(source.split())
    loses_words = not _MARKUP.issuperset(Counter(source) - Counter(shown + "".join(addresses)))
    changes_a_literal = any(each in source and each not in shown for each in literals)
    if is_plain or loses_words or changes_a_literal or any(map(_was_not_meant_as_markup, root.walk())):
        return None
    return _html(root)


def _tree(source: str) -> SyntaxTreeNode | None:
    """Give the tree, or None if it is too large or too deep to draw."""
    lines = source.splitlines() or [""]
    if len(source) > _LONGEST or len(lines) * max(line.count("|") for line in lines) > _MOST_CELLS:
        return None
    tokens = _parser.parse(source)
    depths = accumulate(each.nesting for token in tokens for each in (token, *(token.children or ())))
    if max(depths, default=0) <= _DEEPEST:
        return SyntaxTreeNode(tokens)
    return None


def _was_not_meant_as_markup(node: SyntaxTreeNode) -> bool:
    """Examples are `2*50*3`, `/srv/*/cache/*`, `__init__` and `> 500`."""
    if node.type == "blockquote":
        return bool(re.match(r"=|\W?\d", "".join(_texts(node))))
    if node.type not in ("em", "strong", "s"):
        return False
    if node.markup.startswith("_") and "".join(_texts(node)).isidentifier():
        return True
    before, after = ("".join(_texts(each)) if each else "" for each in (node.previous_sibling, node.next_sibling))
    return not _PART_OF_A_VALUE.isdisjoint(before[-1:] + after[:1])


def _texts(node: SyntaxTreeNode) -> Iterator[str]:
    if node.type in ("fence", "list_item"):
        yield node.info
    if node.type in ("text", "code_inline", "code_block", "fence"):
        yield node.content
    for child in node.children:
        yield from _texts(child)


def _html(node: SyntaxTreeNode) -> SafeString:
    inner = mark_safe("".join(map(_html, node.children)))
    match node.type:
        case "root" | "inline":
            return inner
        case "text":
            return visible(node.content, prose=True)
        case "code_inline":
            return format_html("<code>{}</code>", visible(node.content))
        case "code_block" | "fence":
            language = ""
            if node.info:
                language = format_html('<p class="caption">{}</p>', visible(node.info))
            return format_html('{}<pre class="code">{}</pre>', language, visible(node.content.rstrip("\n")))
        case "softbreak" | "hardbreak" | "hr":
            return mark_safe("<hr>" if node.type == "hr" else "<br>")
        case "paragraph":
            if node.hidden:
                return inner
            return format_html("<p>{}</p>", inner)
        case "heading":  # The page's own headings must not be imitated.
            return format_html("<p><strong>{}</strong></p>", inner)
        case "list_item":  # A browser would number the entries afresh.
            if node.info:
                return format_html('<li value="{}">{}</li>', node.info, inner)
            return _in("li", inner)
        case "th" | "td":
            side = str(node.attrs.get("style", "left")).removeprefix("text-align:")
            return format_html('<{0} class="to-{1}">{2}</{0}>', node.tag if inner else "td", side, inner)
        case "link":
            return _link(str(node.attrs["href"]), inner)
    if node.tag in _PLAIN_TAGS:
        return _in(node.tag, inner)
    return inner


def _in(tag: str, inner: SafeString) -> SafeString:
    return format_html("<{0}>{1}</{0}>", tag, inner)


def _link(address: str, label: SafeString) -> SafeString:
    try:
        parts = urlsplit(address)
        if parts.scheme in ("http", "https"):
            host = parts.hostname
        else:
            host = None
    except ValueError:
        host = None
    if not host:
        return format_html('{} <span class="host">({})</span>', label, visible(unquote(address)))
    link = '<a href="{}" target="_blank" rel="noopener noreferrer nofollow">{} <span class="host">({})</span></a>'
    return format_html(link, address, label, host)
