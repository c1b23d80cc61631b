"""Which controls suit a value: read from a JSON Schema, or from the value that is being edited."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import jsonpointer

from approvals.core.values import Json, as_dict, as_dicts, as_text, readable, same

from ..display.text import has_hidden
from .formats import FORMATS, Format

MISSING: Any = object()
_MOST_DEPTH = 6
_MOST_FIELDS = 200


class Kind(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    CHOICE = "choice"
    CHOICES = "choices"
    OBJECT = "object"
    LIST = "list"
    JSON = "json"


@dataclass(frozen=True)
class Shape:
    kind: Kind
    title: str = ""
    help: str = ""
    required: bool = False
    default: Any = MISSING
    empty: Any = MISSING  # An empty control stands for this value.
    long: bool = False
    format: Format | None = None
    in_optional_group: bool = False
    options: list[tuple[str, Any]] = field(default_factory=list)  # These are labels and values.
    properties: dict[str, "Shape"] = field(default_factory=dict)
    entry: "Shape | None" = None

    @property
    def may_be_left_out(self) -> bool:
        return self.in_optional_group or not self.required


_YES_OR_NO: list[tuple[str, Any]] = [("Yes", True), ("No", False)]
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "more than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
}


def of_schema(schema: Any) -> Shape:
    """Whatever a form cannot say plainly is left to a JSON box."""
    return _Reader(as_dict(schema)).shape(schema, 0, required=True)


class _Reader:
    def __init__(self, root: Json) -> None:
        self.root = root
        self.fields = 0

    def shape(self, schema: Any, depth: int, *, required: bool) -> Shape:
        self.fields += 1
        schema, nullable = self._plain(as_dict(schema))
        bounds = [
            words.format(schema[name]) for name, words in _BOUNDS.items() if type(schema.get(name)) in (int, float)
        ]
        known = FORMATS.get(named := as_text(schema.get("format")))
        if not known or known.control == "text":
            form = named
        elif known.has_time:
            form = "in UTC"
        else:
            form = ""
        hint = ", ".join(filter(None, [form, *bounds]))
        hint = hint[:1].upper() + hint[1:]
        default = schema.get("default")
        shape = Shape(
            Kind.JSON,
            title=as_text(schema.get("title")),
            help=" ".join(filter(None, [as_text(schema.get("description")), hint and f"{hint}."])),
            required=required and not nullable,
            default=MISSING if default is None else default,
            empty=None if required and nullable else MISSING,
        )
        if depth > _MOST_DEPTH or self.fields > _MOST_FIELDS:
            return shape
        if options := _options(schema):
            return replace(shape, kind=Kind.CHOICE, options=options)
        match schema.get("type", "object" if "properties" in schema else None):
            case "string":
                return replace(
                    shape, kind=Kind.TEXT, long=not bounds and not {"format", "pattern"} & schema.keys(), format=known
                )
            case "number" | "integer":
                return replace(shape, kind=Kind.NUMBER)
            case "boolean":
                return replace(shape, kind=Kind.CHOICE, options=_YES_OR_NO)
            case "object" if 0 < len(properties := as_dict(schema, "properties")) <= _MOST_FIELDS:
                if isinstance(schema.get("required"), list):
                    needed = schema["required"]
                else:
                    needed = []
                shapes = {key: self.shape(each, depth + 1, required=key in needed) for key, each in properties.items()}
                if not shape.required and shape.default is MISSING:
                    shapes = {key: _in_optional_group(each) for key, each in shapes.items()}
                return replace(shape, kind=Kind.OBJECT, properties=shapes, empty={} if shape.required else shape.empty)
            case "array" if as_dict(schema, "items") and "prefixItems" not in schema:
                entry = self.shape(schema["items"], depth + 1, required=True)
                shape = replace(shape, empty=[] if required else MISSING)
                if entry.kind == Kind.CHOICE and entry.options is not _YES_OR_NO:
                    return replace(shape, kind=Kind.CHOICES, options=entry.options)
                return replace(shape, kind=Kind.LIST, entry=replace(entry, empty=MISSING))
        return shape

    def _plain(self, schema: Json) -> tuple[Json, bool]:
        """Give the schema without local references and "or null" wrappers, and whether it allowed null."""
        nullable = False
        for _ in range(_MOST_DEPTH):
            if isinstance(types := schema.get("type"), list):
                others = [each for each in types if each != "null"]
                schema = {**schema, "type": others[0] if len(others) == 1 else ""}
                nullable = "null" in types
            wrapper = next((key for key in ("$ref", "anyOf", "oneOf", "allOf") if key in schema), None)
            if wrapper is None:
                break
            if wrapper == "$ref":
                branches = [self._target(schema["$ref"])]
            else:
                branches = as_dicts(schema[wrapper])
            real = [branch for branch in branches if branch.get("type") != "null"]
            if len(real) != 1:
                break
            nullable = nullable or len(branches) > 1
            schema = real[0] | {key: value for key, value in schema.items() if key != wrapper}
        return schema, nullable

    def _target(self, reference: Any) -> Json:
        try:
            local = as_text(reference).startswith("#")
            if local:
                return as_dict(jsonpointer.resolve_pointer(self.root, reference[1:], None))
            return {}
        except (jsonpointer.JsonPointerException, TypeError):
            return {}


def _in_optional_group(shape: Shape) -> Shape:
    """A default that was filled in would make the group count as entered. So it stands for an empty control instead."""
    inner = {key: _in_optional_group(each) for key, each in shape.properties.items()}
    shape = replace(shape, in_optional_group=True, properties=inner)
    if shape.default is MISSING:
        return shape
    said = f"{shape.help} Left empty, it is {readable(shape.default)}.".strip()
    return replace(shape, help=said, required=False, default=MISSING, empty=shape.default)


def _options(schema: Json) -> list[tuple[str, Any]]:
    branches = as_dicts(schema.get("oneOf") or schema.get("anyOf")) or [schema]
    if all("const" in branch for branch in branches):
        return [(as_text(each is not schema and each.get("title")), each["const"]) for each in branches]
    if isinstance(schema.get("enum"), list):
        return [("", value) for value in schema["enum"]]
    return []


def of_value(value: Any, declared: Shape | None = None, depth: int = 0) -> Shape:
    """Make controls that keep each part's type. The agent's schema adds its choices and descriptions."""
    shape = Shape(Kind.JSON, help=declared.help if declared else "", required=True)
    if declared and declared.kind == Kind.CHOICE and any(same(value, each) for _, each in declared.options):
        return replace(shape, kind=Kind.CHOICE, options=declared.options)
    if isinstance(value, bool):
        return replace(shape, kind=Kind.CHOICE, options=[("true", True), ("false", False)])
    if isinstance(value, int | float):
        return replace(shape, kind=Kind.NUMBER)
    if isinstance(value, str) and not has_hidden(value):
        if declared and declared.format and (not value or declared.format.accepts(value)):
            return replace(shape, kind=Kind.TEXT, empty="", format=declared.format)
        return replace(shape, kind=Kind.TEXT, empty="", long="\n" in value or len(value) > 60)
    if isinstance(value, dict) and value and depth < _MOST_DEPTH and _fields_in(value) <= _MOST_FIELDS:
        if declared:
            known = declared.properties
        else:
            known = {}
        shapes = {key: of_value(each, known.get(key), depth + 1) for key, each in value.items()}
        return replace(shape, kind=Kind.OBJECT, properties=shapes)
    return shape


def _fields_in(value: Any) -> int:
    if isinstance(value, dict):
        return 1 + sum(map(_fields_in, value.values()))
    return 1
