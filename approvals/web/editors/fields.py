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
    name: str  # It is made of positions, since an agent's keys may hold anything.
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
        """Give each one's form value, its label, and whether it is chosen."""
        labels = [
            label or (each if isinstance(each, str) and each else readable(each)) for label, each in self.shape.options
        ]
        return [(str(position), label, str(position) in self.chosen) for position, label in enumerate(labels)]

    @property
    def control(self) -> str:
        """Give its HTML element."""
        if self.shape.kind == Kind.CHOICE and len(self.shape.options) > _MOST_RADIOS:
            return "select"
        if self.shape.kind == Kind.JSON or self.shape.long or "\n" in self.text:
            return "textarea"
        if self.shape.kind in (Kind.TEXT, Kind.NUMBER):
            return "input"
        return "fieldset"

    @property
    def input(self) -> tuple[str, str]:
        """Give the type and the value of its `input` element."""
        known = self.shape.format
        if known:
            return known.to_control("" if self.text == _UNREADABLE else self.text)
        return ("text", self.text)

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
        """Give the value, or `MISSING` if nothing was entered. What cannot be read leaves an error on its field."""
        match self.shape.kind:
            case Kind.OBJECT | Kind.LIST:
                pairs = [(child.key, value) for child in self.children if (value := child.value()) is not MISSING]
                if self.shape.kind == Kind.LIST:
                    return [value for _, value in pairs] or self.shape.empty
                if self.entered or self.shape.required:
                    return dict(pairs)
                return self.shape.empty
            case Kind.CHOICE | Kind.CHOICES:
                picked = [each for position, (_, each) in enumerate(self.shape.options) if str(position) in self.chosen]
                if not picked:
                    return self.shape.empty
                if self.shape.kind == Kind.CHOICES:
                    return picked
                return picked[0]
            case Kind.TEXT:
                if self.text and self.shape.format and not self.shape.format.accepts(self.text):
                    self.errors = [self.shape.format.error]
                    return MISSING
                return self.text or self.shape.empty
        try:
            if self.shape.kind == Kind.NUMBER:
                read = read_number
            else:
                read = _json
            if self.text.strip():
                return read(self.text)
            return self.shape.empty
        except ValueError as error:
            self.errors = [str(error)]
            return MISSING

    @property
    def entered(self) -> bool:
        return any(each.text or any(each.chosen) for each in self.walk())

    def find(self, path: str) -> tuple["Field", str]:
        """Give the field nearest to a dotted path into the value, and the rest of the path."""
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
    if value is MISSING:
        value = shape.default
    match shape.kind:
        case Kind.OBJECT:
            if isinstance(value, dict):
                given = value
            else:
                given = {}
            made.children = [
                filled(each, given.get(key, MISSING), f"{name}-{position}", key)
                for position, (key, each) in enumerate(shape.properties.items())
            ]
        case Kind.LIST if shape.entry:
            if isinstance(value, list):
                entries = value
            elif shape.required:
                entries = [MISSING]
            else:
                entries = []
            made.children = [filled(shape.entry, each, f"{name}-{position}") for position, each in enumerate(entries)]
        case _ if value is MISSING:
            pass
        case Kind.CHOICE | Kind.CHOICES:
            if shape.kind == Kind.CHOICES and isinstance(value, list):
                picked = value
            else:
                picked = [value]
            options = enumerate(each for _, each in shape.options)
            made.chosen = [str(position) for position, each in options if any(same(each, one) for one in picked)]
        case Kind.TEXT:
            if isinstance(value, str):
                made.text = value
            else:
                made.text = ""
        case Kind.NUMBER:
            if value is None:
                made.text = ""
            else:
                made.text = readable(value)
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
            made.text = data.get(name, "").replace("\r\n", "\n")  # Browsers post every line break as CRLF.
            if shape.format:
                made.text = shape.format.from_control(made.text)
    return made


def read_number(text: str) -> Any:
    # This takes digits of any script.
    typed = re.sub(r"\d", lambda digit: str(int(digit[0])), text).replace("\u2212", "-").strip()
    if not (match := _NUMBER.fullmatch(typed)):
        raise ValueError("Enter a number, such as 1200 or 12.5, with no unit and no thousands separator.")
    sign, whole, fraction, exponent = match.groups()
    return read_json(sign + (whole or "0") + (f".{fraction}" if fraction else "") + (exponent or ""))


def _json(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError as error:
        if text.lstrip().startswith(("{", "[", '"')):
            raise
        raise ValueError(f"{error} Text goes in double quotes.") from None
