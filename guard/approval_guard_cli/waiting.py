"""Waiting for a permit in a process that may be told to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from approval_guard.blocking import block_on
from approval_guard.client import Refused
from approval_guard.requests import Permit, Request

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def permit_for(request: Request, seconds: float | None) -> Permit:
    """Give the permit of the request's one call, or raise `Refused`. A signal to stop withdraws the request."""
    try:
        with on_stop(signal.default_int_handler):
            return block_on(request.within(seconds, request.only_permit()))
    except KeyboardInterrupt:
        raise Refused("the wait for a decision was stopped.") from None


@contextmanager
def on_stop(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Handle the signals to stop, except one that is ignored, as a hang-up is under `nohup`."""
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier_handler in before.items():
            signal.signal(number, earlier_handler)
