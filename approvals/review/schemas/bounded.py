"""A JSON Schema validator that gives up after a number of steps. A few `$ref`s can make a check take years."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any

from jsonschema.exceptions import ValidationError
from jsonschema.validators import extend
from referencing import Registry

_steps_left: ContextVar[int] = ContextVar("steps_left")


class TooSlow(Exception):
    """The check was given up, or was not begun, because it may take long."""


def first_errors(draft: Any, schema: Any, value: Any, *, count: int, steps: int | None) -> list[ValidationError]:
    """Give up to `count` errors, by this draft's validator class.

    With `steps`, it evaluates at most that many keywords.
    """
    if steps is not None:
        _steps_left.set(steps)
        draft = _counting_steps(draft)
        schema = _without_draft(schema)
    return list(islice(draft(schema, registry=Registry()).iter_errors(value), count))  # This registry fetches nothing.


@cache
def _counting_steps(draft: Any) -> Any:
    def counted(keyword: Callable[..., Any]) -> Callable[..., Iterator[ValidationError]]:
        def check(*arguments: Any) -> Iterator[ValidationError]:
            if _steps_left.get() == 0:
                raise TooSlow
            _steps_left.set(_steps_left.get() - 1)
            yield from keyword(*arguments) or ()

        return check

    return extend(draft, {name: counted(each) for name, each in draft.VALIDATORS.items()})  # type: ignore[no-untyped-call]


def _without_draft(part: Any) -> Any:
    """At a `$schema`, the library would change to a validator of its own, which counts no steps."""
    if isinstance(part, dict):
        return {
            key: _without_draft(each) for key, each in part.items() if key != "$schema" or not isinstance(each, str)
        }
    if isinstance(part, list):
        return [_without_draft(each) for each in part]
    return part
