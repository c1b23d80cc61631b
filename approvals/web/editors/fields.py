"""A shape with what is in its controls: filled from a value, or read back from what was posted."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from approvals.core.strict_json import read_json
from approvals.core.values import readable, same

from ..display.text import escaped
from .shapes import MISSING, Kind, Shape

_NUMBER = re.compile(r"\+?(-?)0*(?=\.?\d)(\d*)(?:\.(\d*))?([eE][-+]?\d+)?", re.ASCII)
_MOST_RADIOS = 5
# A picker posts nothing for a day that does not exist, so the page posts this in its place.
_UNREADABLE = "unreadable"


@dataclass
class Field:
    shape: Shape
    name: str  # made of positions, since an agent's keys may hold anything
    key: str = ""
    text: str = ""
    chosen: list[str] = field(default_factory=list)
    children: list["Field"] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.shape.title or self.key

    @property
    def options(self) -> list[tuple[str, str, bool]]:
        """Each one's form value, its label, and whether it is chosen."""
        labels = [
            label or (each if isinstance(each, str) and each else readable(each)) for label, each in self.shape.options
        ]
        return [(str(position), label, str(position) in self.chosen) for position, label in enumerate(labels)]

    @property
    def control(self) -> str:
        """Its HTML element."""
        if self.shape.kind == Kind.CHOICE and len(self.shape.options) > _MOST_RADIOS:
            return "select"
        if self.shape.kind == Kind.JSON or self.shape.long or "\n" in self.text:
            return "textarea"
        return "input" if self.shape.kind in (Kind.TEXT, Kind.NUMBER) else "fieldset"

    @property
    def input(self) -> tuple[str, str]:
        """The type and the value of its `input` element."""
        known = self.shape.format
        return known.to_control("" if self.text == _UNREADABLE else self.text) if known else ("text", self.text)

    @property
    def is_group(self) -> bool:
        return self.control == "fieldset"

    @property
    def position(self) -> int:
        return int(self.name.rpartition("-")[2])

    @property
    def rows(self) -> int:
        return min(self.text.count("\n") + 1 + len(self.text) // 90, 18)

    def walk(self) -> Iterator["Field"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def value(self) -> Any:
        """`MISSING` if nothing was entered. What cannot be read leaves an error on its field."""
        match self.shape.kind:
            case Kind.OBJECT | Kind.LIST:
                pairs = [(child.key, value) for child in self.children if (value := child.value()) is not MISSING]
                if self.shape.kind == Kind.LIST:
                    return [value for _, value in pairs] or self.shape.empty
                return dict(pairs) if self.entered or self.shape.required else self.shape.empty
            case Kind.CHOICE | Kind.CHOICES:
                picked = [each for position, (_, each) in enumerate(self.shape.options) if str(position) in self.chosen]
                return self.shape.empty if not picked else picked if self.shape.kind == Kind.CHOICES else picked[0]
            case Kind.TEXT:
                if self.text and self.shape.format and not self.shape.format.accepts(self.text):
                    self.errors = [self.shape.format.error]
                    return MISSING
                return self.text or self.shape.empty
        try:
            read = read_number if self.shape.kind == Kind.NUMBER else _json
            return read(self.text) if self.text.strip() else self.shape.empty
        except ValueError as error:
            self.errors = [str(error)]
            return MISSING

    @property
    def entered(self) -> bool:
        return any(each.text or any(each.chosen) for each in self.walk())

    def find(self, path: str) -> tuple["Field", str]:
        """The field nearest to a dotted path into the value, and the rest of the path."""
        is_list = self.shape.kind == Kind.LIST
        children = [child for child in self.children if not is_list or child.value() is not MISSING]
        keyed = {str(position) if is_list else child.key: child for position, child in enumerate(children)}
        for key in sorted(keyed, key=len, reverse=True):
            if path == key or path.startswith(key + "."):
                return keyed[key].find(path[len(key) + 1 :])
        return self, path

    def add_entry(self) -> None:
        if self.shape.entry:
            last = max((child.position for child in self.children), default=-1)
            self.children.append(filled(self.shape.entry, MISSING, f"{self.name}-{last + 1}"))


def filled(shape: Shape, value: Any, name: str, key: str = "") -> Field:
    made = Field(shape, name, key)
    value = shape.default if value is MISSING else value
    match shape.kind:
        case Kind.OBJECT:
            given = value if isinstance(value, dict) else {}
            made.children = [
                filled(each, given.get(key, MISSING), f"{name}-{position}", key)
                for position, (key, each) in enumerate(shape.properties.items())
            ]
        case Kind.LIST if shape.entry:
            entries = value if isinstance(value, list) else [MISSING] * shape.required
            made.children = [filled(shape.entry, each, f"{name}-{position}") for position, each in enumerate(entries)]
        case _ if value is MISSING:
            pass
        case Kind.CHOICE | Kind.CHOICES:
            picked = value if shape.kind == Kind.CHOICES and isinstance(value, list) else [value]
            options = enumerate(each for _, each in shape.options)
            made.chosen = [str(position) for position, each in options if any(same(each, one) for one in picked)]
        case Kind.TEXT:
            made.text = value if isinstance(value, str) else ""
        case Kind.NUMBER:
            made.text = "" if value is None else readable(value)
        case Kind.JSON:
            made.text = escaped(json.dumps(value, ensure_ascii=False, indent=2))
    return made


def posted(shape: Shape, data: QueryDict, name: str, key: str = "") -> Field:
    made = Field(shape, name, key)
    match shape.kind:
        case Kind.OBJECT:
            made.children = [
                posted(each, data, f"{name}-{position}", key)
                for position, (key, each) in enumerate(shape.properties.items())
            ]
        case Kind.LIST if shape.entry:
            positions = dict.fromkeys(each for each in data.getlist(name) if re.fullmatch("[0-9]{1,6}", each))
            made.children = [posted(shape.entry, data, f"{name}-{position}") for position in positions]
        case Kind.CHOICE | Kind.CHOICES:
            made.chosen = data.getlist(name)
        case _:
            made.text = data.get(name, "").replace("\r\n", "\n")  # browsers post every line break as CRLF
            if shape.format:
                made.text = shape.format.from_control(made.text)
    return made


def read_number(text: str) -> Any:
    typed = re.sub(r"\d", lambda digit: str(int(digit[0])), text).replace("\u2212", "-").strip()  # digits of any script
    if not (match := _NUMBER.fullmatch(typed)):
        raise ValueError("Enter a number, such as 1200 or 12.5, with no unit and no thousands separator.")
    sign, whole, fraction, exponent = match.groups()
    return read_json(sign + (whole or "0") + (f".{fraction}" if fraction else "") + (exponent or ""))


def _json(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError as error:
        bare = not text.lstrip().startswith(("{", "[", '"'))
        raise ValueError(f"{error}{' Text goes in double quotes.' * bare}") from None
