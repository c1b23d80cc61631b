"""The arguments of a function that asks for itself: all that a reviewer must see, and the call that they approve."""

import functools
import inspect
import json
from collections.abc import Callable, Iterable
from typing import Any

from .arguments import Arguments


class OwnArguments(Arguments):
    def __init__(self, tool: Callable[..., Any], ignored: set[str], args: Any, kwargs: Any) -> None:
        super().__init__(tool, ignored, args, kwargs)
        self._unreviewed: dict[str, Any] = {}
        for name, value in self._bound.arguments.items():
            if self._parameters[name].kind is not inspect.Parameter.VAR_KEYWORD:
                given = {name: value}
            elif clashes := value.keys() & self._parameters.keys() - {name}:
                raise TypeError(f"A reviewer could not tell the two values of {min(clashes)} apart.")
            else:
                given = value
            self._unreviewed |= {key: each for key, each in given.items() if self._ignored & {name, key}}

    def _fields_of(self, model: Any) -> Iterable[str]:
        """Give every field, since a default, or a change in place, matters as much as what the model was given."""
        return dict(model)

    def unreadable(self) -> list[str]:
        """Give the parameters whose values have no JSON form."""
        return [name for name, value in self.as_json().items() if self._unknown in json.dumps(value)]

    def are_plain(self) -> bool:
        return all(_is_plain(value) for value in self._values.values())

    def call_with(self, approved: dict[str, Any]) -> Callable[[], Any]:
        """Prepare a call with the approved values. Raises `TypeError` if they do not fit the tool."""
        values = dict(self._unreviewed)
        for name, value in approved.items():
            if name in self._ignored or name in self._unreviewed:
                raise TypeError(f"{name} is not open to review")
            if name in self._values and self._same(self._values[name], value):
                values[name] = self._values[name]
            elif _is_plain(self._values.get(name)):
                values[name] = value
            else:
                raise TypeError(f"{name} has changed since it was asked for")

        args = []
        for name, parameter in self._parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                args += _as_list(name, values.pop(name, []))
            elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                if name not in values and parameter.default is parameter.empty:
                    raise TypeError(f"{name} is missing")
                args.append(values.pop(name, parameter.default))
        inspect.signature(self._tool).bind(*args, **values)
        return functools.partial(self._tool, *args, **values)


def _is_plain(value: Any) -> bool:
    """Say whether the value is made of JSON's own kinds."""
    if type(value) in (list, tuple):
        return all(_is_plain(each) for each in value)
    if type(value) is dict:
        return all(_is_plain(each) for each in value.values())
    return value is None or type(value) in (str, int, float, bool)


def _as_list(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise TypeError(f"{name} is not a list")
    return list(value)
