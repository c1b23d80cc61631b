"""What the guard knows about the code that is running now."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")

permit_id: ContextVar[str] = ContextVar("permit_id")
job: ContextVar[dict[str, Any]] = ContextVar("job")  # It holds the `job` and `on_behalf_of` of new requests.


@contextmanager
def holding(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
