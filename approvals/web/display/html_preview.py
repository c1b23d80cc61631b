"""An argument that is HTML: a preview that can run and load nothing, and where its links really lead."""

import re
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser

import ada_url
import nh3

from approvals.core.values import storable

from .text import is_hidden, plain

LONGEST = 200_000
MOST_LINKS = 30
_LINE_PIXELS = 17
_LINE_CHARACTERS = 45  # A phone has room for about this many.
_TALLEST_PIXELS = 560

# None of these can hide text or change its order, and none keeps an attribute.
_DRAWN = {
    *("p", "div", "span", "br", "hr", "blockquote", "pre", "code", "h1", "h2", "h3", "h4", "h5", "h6"),
    *("a", "b", "strong", "i", "em", "u", "s", "ul", "ol", "li", "dl", "dt", "dd"),
    *("table", "thead", "tbody", "tfoot", "tr", "th", "td", "caption"),
}
_HARMLESS_TO_DROP = {
    *("html", "head", "body", "center", "section", "header", "footer", "main", "article", "small"),
    *("href", "target", "rel", "lang", "id"),
}
_LINE_BREAKS = re.compile(r"</(?:p|h\d|blockquote|ul|ol|pre)>|<(?:p|h\d|br|hr|li|tr|div|dt|dd)>")
_ADDRESS_OF = {
    **dict.fromkeys(("a", "area", "link", "base"), "href"),
    **dict.fromkeys(("img", "iframe", "embed", "video", "audio", "source"), "src"),
    "form": "action",
}
# These are by the name of a tag or an attribute.
_LEFT_OUT = {
    **dict.fromkeys(("style", "font", "class", "hidden", "color", "bgcolor", "align", "width", "height"), "styling"),
    **dict.fromkeys(("img", "src", "srcset", "background"), "images"),
    **dict.fromkeys(("title", "alt"), "text that is not drawn"),
    "script": "scripts",
}
_LIKE_A_HOST = re.compile(r"(?<![\w@.-])(?:[\w-]+\.)+[^\W\d_]{2,}(?![\w@-])")


@dataclass
class Link:
    tag: str
    address: str
    text: str = ""

    @property
    def host(self) -> str:
        return host_of(self.address)

    @property
    def misleads(self) -> bool:
        """Say whether its text names another host than the one that it leads to."""
        as_read = "".join(each for each in " ".join(self.text.split())[:5000] if not is_hidden(each))
        named = (host_of(f"https://{each}").removeprefix("www.") for each in _LIKE_A_HOST.findall(as_read[:500]))
        return any(each and not f".{self.host}".endswith(f".{each}") for each in named)


@dataclass(frozen=True)
class Preview:
    document: str
    height: int
    links: list[Link]  # Those that mislead come first.
    left_out: list[str]


def host_of(address: str) -> str:
    """Read it as a browser does. It is empty unless the address is on the web."""
    with suppress(ValueError):
        url = ada_url.URL(storable(address))
        if url.protocol in ("http:", "https:"):
            return url.hostname
    return ""


def preview_of(source: str) -> Preview:
    source = storable(source)
    cleaned = nh3.clean(source, tags=_DRAWN, attributes={"*": set()}, link_rel=None)
    body = plain(cleaned.replace("<a>", "<u>").replace("</a>", "</u>"))
    pieces = _LINE_BREAKS.split(cleaned)
    lines = sum(len(" ".join(piece.split())) // _LINE_CHARACTERS + 1 for piece in pieces)
    return Preview(
        document=f'<!doctype html><html lang=""><title>Preview</title><font face="sans-serif" size="2">{body}</font>',
        height=min((lines + 1) * _LINE_PIXELS, _TALLEST_PIXELS),
        links=sorted(_links_in(source), key=lambda link: not link.misleads),
        left_out=_left_out_of(source),
    )


def _links_in(source: str) -> list[Link]:
    """The cleaner reads broken markup as a browser does, so the links are taken from what it writes back."""
    attributes = {tag: {name} for tag, name in _ADDRESS_OF.items()}
    kept = {"http", "https", "mailto", "tel", "data", "javascript", "ftp", "file", "cid"}
    reader = _Reader()
    reader.feed(nh3.clean(source, tags=set(_ADDRESS_OF), attributes=attributes, url_schemes=kept, link_rel=None))
    reader.close()
    return reader.links


def _left_out_of(source: str) -> list[str]:
    """Name the well-known kinds first, so that no flood of other tags can push them off the list."""
    reader = _Reader()
    reader.feed(source.replace("<![", "<!"))  # The parser refuses a section that it does not know.
    reader.close()
    dropped = [name for name in reader.names if name not in _DRAWN and name not in _HARMLESS_TO_DROP]
    kinds = [_LEFT_OUT.get(name, "scripts" if name.startswith("on") else "") for name in dropped]
    if re.search(r"<(?:!(?!doctype)|\?)", source, re.IGNORECASE):
        kinds.append("comments")
    others = [name[:30] for name, kind in zip(dropped, kinds, strict=False) if not kind]
    return list(dict.fromkeys([*filter(None, kinds), *others]))[:12]


def misleading_links(source: str) -> list[Link]:
    if len(source) > LONGEST or "href" not in source.lower():
        return []
    return [link for link in _links_in(storable(source)) if link.misleads]


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[Link] = []
        self.names: dict[str, None] = {}  # These are of its tags and attributes.
        self._open: Link | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.names |= dict.fromkeys([tag, *(name for name, _ in attrs)])
        if tag in _ADDRESS_OF:
            self.links.append(Link(tag, dict(attrs).get(_ADDRESS_OF[tag]) or ""))
        if tag == "a":
            self._open = self.links[-1]

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._open = None

    def handle_data(self, data: str) -> None:
        if self._open:
            self._open.text += data
