"""Comparing the values that a tool is called with to the JSON that a reviewer approved."""

import dataclasses
import datetime
import enum
import inspect
import json
import math
import typing
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import PurePath
from typing import Any


class Arguments:
    """One call's values by parameter, less those that the framework injects."""

    def __init__(self, tool: Callable[..., Any], ignored: set[str], args: Any, kwargs: Any) -> None:
        signature = inspect.signature(tool)
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        ignored = ignored | ({"self", "cls"} & set(list(signature.parameters)[:1]))
        values: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            if signature.parameters[name].kind is not inspect.Parameter.VAR_KEYWORD:
                values[name] = value
            elif name not in ignored:
                values = {**value, **values}
        self._values = {name: value for name, value in values.items() if name not in ignored}
        self._tool, self._parameters = tool, signature.parameters
        # It stands for a value that has no JSON form. It is random, so that no approval can hold it.
        self._unknown = f"cannot be compared {uuid.uuid4().hex[:12]}"

    def as_json(self) -> dict[str, Any]:
        return {name: self._json(value) for name, value in self._values.items()}

    def defaulted(self) -> list[str]:
        """The parameters that are at their default."""
        values = self._values.items()
        return [name for name, value in values if any(self._same(value, each) for each in self._defaults(name))]

    @property
    def advice(self) -> str:
        names = [name for name, value in self.as_json().items() if self._unknown in json.dumps(value)]
        return f" If the framework injects {', '.join(names)}, list that in ignore=." if names else ""

    def came_from(self, approved: dict[str, Any]) -> bool:
        """Whether a framework that parsed these approved arguments would call the tool with just these values."""
        sources = {name: [approved[name]] if name in approved else self._defaults(name) for name in self._values}
        return approved.keys() <= self._values.keys() and all(
            any(self._same(value, form) for source in sources[name] for form in self._forms(name, source))
            for name, value in self._values.items()
        )

    def _defaults(self, name: str) -> list[Any]:
        parameter = self._parameters.get(name)
        if parameter is None or parameter.default is parameter.empty:
            return [()] if parameter and parameter.kind is parameter.VAR_POSITIONAL else []
        default = parameter.default
        is_a_field = hasattr(default, "get_default")  # as in `limit: int = Field(10, description=...)`
        return [default, default.get_default(call_default_factory=True)] if is_a_field else [default]

    def _forms(self, name: str, source: Any) -> list[Any]:
        """What a framework may hand the tool for this value. They all parse with Pydantic, and some then dump again."""
        try:
            from pydantic import TypeAdapter

            hints = typing.get_type_hints(self._tool, include_extras=True)
            adapter: TypeAdapter[Any] = TypeAdapter(hints.get(name, type(self._values[name])))
            parsed = adapter.validate_python(source, strict=False)
            dumps: list[Any] = [{}, {"exclude_none": True}, {"exclude_unset": True}, {"mode": "json"}]
            return [source, parsed, *(adapter.dump_python(parsed, **options) for options in dumps)]
        except Exception:  # no framework could have parsed it either
            return [source]

    def _same(self, left: Any, right: Any) -> bool:
        # Python alone takes True for 1, and JSON alone cannot tell two values apart that it has no form for.
        texts = {json.dumps(self._json(each), sort_keys=True) for each in (left, right)}
        return left is right or (len(texts) == 1 and bool(left == right))

    def _json(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return self._json(value.value)
        if isinstance(value, float) and math.isfinite(value):
            return int(value) if value.is_integer() else value
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, Decimal | uuid.UUID | PurePath):
            return str(value)
        if isinstance(value, list | tuple):
            return [self._json(each) for each in value]
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {key: self._json(each) for key, each in value.items()}
        if isinstance(fields := getattr(value, "model_fields_set", None), set):  # what a Pydantic model was given
            return {name: self._json(getattr(value, name)) for name in fields}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {each.name: self._json(getattr(value, each.name)) for each in dataclasses.fields(value)}
        return f"<{type(value).__name__}: {self._unknown}>"
