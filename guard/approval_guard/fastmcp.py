"""Middleware that makes every tool of a FastMCP server, or of FastMCP's proxy, ask first."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from fastmcp.exceptions import ToolError
from fastmcp.server.dependencies import get_access_token, get_http_request
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools import InputRequiredToolResult

from . import context, receipts
from .asking import failing_closed
from .client import AlreadyUsed, Refused, Unanswered
from .guard import Guard
from .refusals import NotApproved
from .requests import Json, Permit, Request, to_its_end

_RECEIPT_WAIT_SECONDS = 2  # Then the tool's result goes on its way, and the receipt follows when it can.
_SHORTEST_HOLD_SECONDS = 0.5  # It takes this long to hear of a decision that has been made already.
_FORGOTTEN_AFTER_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class _Caller:
    name: str = ""  # It is empty if the server has no authentication.
    identity: str = ""


@dataclass
class _Open:
    """A request whose decision no caller has heard yet."""

    request: Request
    made_at: float = field(default_factory=time.monotonic)


class Approvals(Middleware):
    """Holds each call for `hold_seconds`, and then tells the model to call again. Some clients wait only 5 seconds."""

    def __init__(self, guard: Guard, *, hold_seconds: float = 4) -> None:
        self._client = guard.client
        self._hold_seconds = hold_seconds
        self._open: dict[str, _Open] = {}

    async def on_call_tool(self, call: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        tool = call.message.name
        try:
            with failing_closed(tool):
                request, permit = await self._permit_for(tool, call.message.arguments or {}, _answers_in(call.message))
        except NotApproved as refusal:
            raise ToolError(str(refusal)) from None

        try:
            with context.holding(context.permit_id, permit.id):
                approved = call.message.model_copy(update={"arguments": permit.arguments})
                result = await call_next(call.copy(message=approved))
        except BaseException as error:
            await _report(request, permit, receipts.failed(error))
            raise
        await _report(request, permit, _receipt_for(result))
        return result

    async def _permit_for(self, tool: str, arguments: Json, answers: str) -> tuple[Request, Permit]:
        caller = _caller()
        # MCP gives a repeated call no id, so an equal call by the same caller is taken for the same one.
        likeness = json.dumps([caller.identity, tool, arguments, answers], sort_keys=True)
        request = self._join(likeness, caller, {"tool": tool, "arguments": arguments}, answers)
        await self._hold(likeness, request)
        await _require_caller()  # Until here the approval is kept for the caller's next try.

        self._forget(likeness, request)
        try:
            permit = await request.permit(0)
        except AlreadyUsed:
            raise Refused("an equal call was made at the same time, and that one has the approval.") from None
        try:
            await _require_caller()
        except BaseException:
            await request.give_back(permit)
            raise
        return request, permit

    def _join(self, likeness: str, caller: _Caller, proposal: Json, message: str) -> Request:
        if likeness not in self._open:
            oldest = time.monotonic() - _FORGOTTEN_AFTER_SECONDS
            self._open = {each: kept for each, kept in self._open.items() if kept.made_at > oldest}
            # All of a caller's requests are one job, so that a person's no keeps rules from approving a variation.
            job = f"MCP {caller.name}".strip()[:200]
            request = Request(self._client, [proposal], message=message, job=job, on_behalf_of=caller.name)
            self._open[likeness] = _Open(request)
        return self._open[likeness].request

    async def _hold(self, likeness: str, request: Request) -> None:
        """Return only if the request is decided."""
        try:
            await request.make()
            if request.is_waiting:
                await asyncio.wait_for(request.decided(), max(self._hold_seconds, _SHORTEST_HOLD_SECONDS))
        except asyncio.TimeoutError:
            advice = "To keep waiting, call the tool again with exactly the same arguments."
            raise Refused(f"it is waiting for a person to decide it, at {request.shown['url']}. {advice}") from None
        except Unanswered:
            raise
        except Refused:
            self._forget(likeness, request)
            raise

    def _forget(self, likeness: str, request: Request) -> None:
        if likeness in self._open and self._open[likeness].request is request:
            del self._open[likeness]


def _caller() -> _Caller:
    token = get_access_token()
    if token is None:
        return _Caller()
    subject = token.subject or token.claims.get("sub")
    name = token.claims.get("email") or subject or token.client_id
    return _Caller(str(name), json.dumps([token.client_id, token.claims.get("iss"), subject, name]))


async def _require_caller() -> None:
    """Before revision 2026-07-28, a client that hangs up does not cancel its call."""
    try:
        http_request = get_http_request()
    except RuntimeError:  # On standard input, the server ends with its client.
        return
    if await http_request.is_disconnected():
        raise Refused("its caller had stopped waiting.")


def _answers_in(call: Any) -> str:
    """A tool can ask its caller for input, and is then called again with the answers. Reviewers must see them."""
    if not call.input_responses:
        return ""
    answers = call.model_dump(mode="json", include={"input_responses"}, exclude_none=True)["input_responses"]
    return f"The tool asked its caller for input, and got this: {json.dumps(answers)}"


def _receipt_for(result: Any) -> Json:
    if isinstance(result, InputRequiredToolResult):
        return receipts.executed("The tool ran only as far as a question to its caller. Its next step asks anew.")
    text = "\n".join(getattr(block, "text", f"({block.type})") for block in getattr(result, "content", []))
    if getattr(result, "is_error", False):
        return receipts.failed(text)
    return receipts.executed(text)


async def _report(request: Request, permit: Permit, receipt: Json) -> None:
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(to_its_end(request.report(permit, receipt)), _RECEIPT_WAIT_SECONDS)
