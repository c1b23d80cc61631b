"""What an admin has said about an agent's tool: how its card reads, what it acts on, and what is masked."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from urllib.parse import quote

from . import secret_keys
from .scanning import Kind, Path, Scalar
from .values import Json, as_json_text, canonical, storable

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_LONGEST_IN_A_TITLE = 80
_WRAPPERS = ("text", "editedArgs")  # A part of a result, and an edit inside an answer, stand under these keys.


class Format(StrEnum):
    """How `show` can draw an argument, besides as a link."""

    HTML = "html"
    CODE = "code"
    DIFF = "diff"


@dataclass(frozen=True)
class Description:
    """Each argument is named by its path, such as `customer.iban`."""

    title: str = ""
    caution: str = ""
    subject: Sequence[str] = ()
    show: Mapping[str, str] = field(default_factory=dict)
    mask: Sequence[str] = ()
    unmask: Sequence[str] = ()

    @classmethod
    def of(cls, tools: Json, tool: str) -> "Description":
        return cls(**tools.get(tool, {}))

    @property
    def paths(self) -> list[str]:
        """List the arguments that it names."""
        in_templates = PLACEHOLDER.findall(" ".join([self.title, *self.show.values()]))
        return list(dict.fromkeys([*in_templates, *self.subject, *self.show, *self.mask, *self.unmask]))

    def may_mask_in(self, text: str) -> bool:
        return "{" in text and (bool(self.mask) or secret_keys.may_name_a_secret(text))

    def masks(self, scalar: Scalar) -> bool:
        if scalar.kind == Kind.KEY or not (scalar.value or scalar.is_cut):
            return False
        return self.masks_under(scalar.path, is_text=scalar.kind == Kind.TEXT)

    def masks_under(self, path: Path, *, is_text: bool = True) -> bool:
        """The deepest key that says anything settles it. `mask` holds at any depth, and `unmask` only from the top."""
        for depth in range(len(path), 0, -1):
            dotted = ".".join(path[:depth])
            if dotted in self.unmask or (path[0] in _WRAPPERS and dotted.partition(".")[2] in self.unmask):
                return False
            if any(f".{dotted}".casefold().endswith(f".{each}".casefold()) for each in self.mask):
                return True
            key = path[depth - 1]
            if secret_keys.names_a_secret(key) and (is_text or secret_keys.names_a_secret_number(key)):
                return True
        return False

    def title_for(self, arguments: Any) -> str:
        """Put the arguments into the title, each on one line and never read as a template itself."""

        def in_words(placeholder: re.Match[str]) -> str:
            value = value_at(arguments, placeholder[1])
            if value is None:
                return f"(no {placeholder[1]})"
            text = " ".join(as_json_text(value).split())
            if len(text) > _LONGEST_IN_A_TITLE:
                return f"{text[:_LONGEST_IN_A_TITLE]}…"
            return text

        return PLACEHOLDER.sub(in_words, self.title)

    def subject_of(self, arguments: Any) -> list[str]:
        """Give what a call acts on, in a form that is equal for `7` and `"7"`. It is empty if that is not known."""
        found = [value_at(arguments, path) for path in sorted(self.subject)]
        if all(value is None for value in found):
            return []
        return [comparable(value) for value in found]


def comparable(value: Any) -> str:
    """A model may spell one order or address in several ways, and a repeat must be noticed all the same."""
    if isinstance(value, str):
        return unicodedata.normalize("NFKC", value).strip().casefold()
    if isinstance(value, list):
        return ",".join(sorted(map(comparable, value)))
    return canonical(value)


def value_at(arguments: Any, path: str) -> Any:
    """Give the value at a dotted path, or None. A list on the way gives the list of its entries' values."""
    if isinstance(arguments, list):
        return [found for entry in arguments if (found := value_at(entry, path)) is not None] or None
    if not isinstance(arguments, dict):
        return None
    key, _, rest = path.partition(".")
    nested = value_at(arguments.get(key), rest) if rest else None
    return arguments.get(path) if nested is None else nested  # A key may have a dot in it.


def scalars_in(value: Any, path: Path = ()) -> Iterator[tuple[str, Any]]:
    """Give each value that is no object and no list, with its dotted path."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from scalars_in(child, (*path, key))
    elif isinstance(value, list):
        for child in value:
            yield from scalars_in(child, path)
    else:
        yield ".".join(path), value


def link_for(template: str, values: Mapping[str, Any]) -> str:
    """Fill a link's template in. It is empty if a value is missing, or would lead out of the template's path."""
    texts = {path: as_json_text(values.get(path)) for path in PLACEHOLDER.findall(template)}
    if any(not text.strip(".") for text in texts.values()):
        return ""
    return PLACEHOLDER.sub(lambda placeholder: quote(storable(texts[placeholder[1]]), safe=""), template)
