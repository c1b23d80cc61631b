"""Comparing the values that a tool is called with to the JSON that a reviewer approved."""

import dataclasses
import datetime
import enum
import inspect
import json
import math
import typing
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import PurePath
from typing import Any


def require_function(tool: Any) -> None:
    """The guard must see a tool end, which rules out a generator."""
    inner = inspect.unwrap(tool)
    if not inspect.isroutine(tool) or inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise TypeError("The guard takes a plain or async function. Put it below the framework's own decorator.")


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
        self._ignored = ignored
        self._bound = bound
        self._tool = tool
        self._parameters = signature.parameters
        self._adapters: dict[str, Any] = {}
        # It stands for a value that has no JSON form. It is random, so that no approval can hold it.
        self._unknown = f"cannot be compared {uuid.uuid4().hex[:12]}"

    def as_json(self, withheld: Collection[str] = ()) -> dict[str, Any]:
        values = self._values.items()
        return {name: self._opaque(value) if name in withheld else self._json(value) for name, value in values}

    def defaulted(self) -> list[str]:
        """Give the parameters that are at their default."""
        values = self._values.items()
        return [name for name, value in values if any(self._same(value, each) for each in self._defaults(name))]

    def objects_not_in(self, approvals: Sequence[dict[str, Any]]) -> list[str]:
        """Give the parameters that look injected: each holds an object that no approval or default explains."""
        explained = {*self.defaulted(), *(name for each in approvals for name in each)}
        plain = (str, int, float, list, dict, enum.Enum, datetime.date, type(None))
        return [name for name, value in self._values.items() if name not in explained and not isinstance(value, plain)]

    def came_from(self, approved: dict[str, Any]) -> bool:
        """Say whether a framework that parsed these approved arguments would call the tool with just these values."""
        sources = {name: [approved[name]] if name in approved else self._defaults(name) for name in self._values}
        return approved.keys() <= self._values.keys() and all(
            any(self._same(value, form) for source in sources[name] for form in self._forms(name, source))
            for name, value in self._values.items()
        )

    def _defaults(self, name: str) -> list[Any]:
        parameter = self._parameters.get(name)
        if parameter is None or parameter.default is parameter.empty:
            if parameter and parameter.kind is parameter.VAR_POSITIONAL:
                return [()]
            return []
        default = parameter.default
        is_a_field = hasattr(default, "get_default")  # An example is `limit: int = Field(10)`.
        if is_a_field:
            return [default, default.get_default(call_default_factory=True)]
        return [default]

    def _forms(self, name: str, source: Any) -> list[Any]:
        """Give what a framework may hand the tool for this value.

        They all parse with Pydantic, and some then dump again.
        """
        try:
            if (adapter := self._adapter(name)) is None:
                return [source]
            parsed = adapter.validate_python(source, strict=False)
            dumps: list[Any] = [{}, {"exclude_none": True}, {"exclude_unset": True}, {"mode": "json"}]
            return [source, parsed, *(adapter.dump_python(parsed, **options) for options in dumps)]
        except Exception:  # No framework could have parsed it either.
            return [source]

    def _adapter(self, name: str) -> Any:
        """It is slow to build, and one call may be compared with a whole batch of approvals."""
        if name not in self._adapters:
            self._adapters[name] = None  # If it cannot be built, that is found out only once.
            from pydantic import TypeAdapter

            hints = typing.get_type_hints(self._tool, include_extras=True)
            self._adapters[name] = TypeAdapter(hints.get(name, type(self._values[name])))
        return self._adapters[name]

    def _same(self, left: Any, right: Any) -> bool:
        """Compare them as JSON, because Python takes True for 1.

        Values that have no JSON form must be equal in Python too.
        """
        text, other = (json.dumps(self._json(each), sort_keys=True) for each in (left, right))
        return left is right or (text == other and (self._unknown not in text or bool(left == right)))

    def _json(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return self._json(value.value)
        if isinstance(value, float) and math.isfinite(value):
            if value.is_integer():
                return int(value)
            return value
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
        if isinstance(getattr(value, "model_fields_set", None), set):
            return {name: self._json(getattr(value, name)) for name in self._fields_of(value)}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {each.name: self._json(getattr(value, each.name)) for each in dataclasses.fields(value)}
        return self._opaque(value)

    def _fields_of(self, model: Any) -> Iterable[str]:
        """Give the fields that a Pydantic model was given, which is what a framework has parsed it from."""
        return set(model.model_fields_set)

    def _opaque(self, value: Any) -> str:
        return f"<{type(value).__name__}: {self._unknown}>"
