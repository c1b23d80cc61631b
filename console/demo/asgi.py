"""The console, with the guard round the one sample agent that has it."""

from typing import Any

from django.urls import reverse

from approvals.demo.agent import guard
from approvals.demo.scripts import GUARDED
from console import asgi

_guarded = guard.wrap(asgi.application)


async def application(scope: Any, receive: Any, send: Any) -> None:
    is_guarded = scope["path"] == reverse("demo:agent", args=[GUARDED])
    await (_guarded if is_guarded else asgi.application)(scope, receive, send)
