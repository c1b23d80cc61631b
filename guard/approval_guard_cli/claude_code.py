"""`approval-guard hook claude-code`. Before a tool it asks, and after it reports."""

import asyncio
import json
import os
import re
import sys
import threading
from typing import Any

from approval_guard import receipts, requests
from approval_guard.blocking import block_on
from approval_guard.client import Client, Refused
from approval_guard.requests import Json, Request

from . import DENIED, say
from .waiting import permit_for

_NOT_REPORTED = 1  # The tool has run, so there is nothing to deny.
_WITHDRAWING_SECONDS = 4
_MASK = re.compile(r"\[masked [0-9a-f]{8}\]")
_FIELDS = {"hook_event_name": str, "session_id": str, "tool_use_id": str, "tool_name": str, "tool_input": dict}


def hook(seconds: float) -> int:
    _deny_after(seconds + _WITHDRAWING_SECONDS)
    try:
        event = _read_event()
    except ValueError as error:
        say(f"Nothing may run, because the hook's input is not Claude Code's ({error}).")
        return DENIED
    match event["hook_event_name"]:
        case "PreToolUse":
            return _ask(event, seconds)
        case "PostToolUse":
            return _report(event, receipts.executed(event.get("tool_response")), seconds)
        case "PostToolUseFailure":
            return _report(event, receipts.failed(event.get("error")), seconds)
    say(f"This hook is for PreToolUse, PostToolUse and PostToolUseFailure, and not for {event['hook_event_name']}.")
    return DENIED


def _deny_after(seconds: float) -> None:
    """The host runs the tool if it has to kill its hook. So the hook ends by itself, whatever it is stuck in."""

    def deny() -> None:
        try:
            say("Nothing may run, because the hook has run out of time.")
        finally:
            os._exit(DENIED)

    timer = threading.Timer(seconds, deny)
    timer.daemon = True
    timer.start()


def _read_event() -> Json:
    event: Any = json.load(sys.stdin.buffer)
    for name, kind in _FIELDS.items():
        if not (isinstance(event, dict) and isinstance(event.get(name), kind)) or event[name] == "":
            raise ValueError(f"it has no {name}")
    return dict(event)


def _key(event: Json) -> str:
    """The hook after the tool is another process, which finds the request by this."""
    return json.dumps([event["session_id"], event["tool_use_id"]])


def _ask(event: Json, seconds: float) -> int:
    tool = event["tool_name"]
    message = f"Claude Code would like to use {tool}"
    if event.get("cwd"):
        message += f" in {event['cwd']}"
    call = {"tool": tool, "arguments": event["tool_input"]}
    request = Request(Client(), [call], key=_key(event), message=message, job=event["session_id"])
    try:
        permit = permit_for(request, seconds)
    except Refused as refusal:
        say(f"{tool} did not run: {refusal}")
        return DENIED  # Unlike a denial in JSON, a status cannot be spoiled by what a shell's profile prints.
    answer = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "allow",
        "permissionDecisionReason": f"It was approved at {request.shown['url']}",
        "updatedInput": permit.arguments,
    }
    print(json.dumps({"hookSpecificOutput": answer}), flush=True)
    return 0


def _report(event: Json, receipt: Json, seconds: float) -> int:
    async def report() -> None:
        client = Client()
        request = await requests.find(client, _key(event))
        call = await client.send("GET", f"tool-calls/{request['calls'][0]['id']}/", patience=seconds)
        await requests.send_receipt(client, call["id"], _unless_changed(call, event, receipt))

    try:
        block_on(asyncio.wait_for(report(), seconds))
    except (Refused, asyncio.TimeoutError) as error:
        say(f"{event['tool_name']} has run, but that could not be reported: {str(error) or 'the console is away.'}")
        return _NOT_REPORTED
    return 0


def _unless_changed(approved: Json, event: Json, receipt: Json) -> Json:
    """Another hook can change a tool's input after this one has allowed it. The host may also add defaults."""
    ran = event["tool_input"]
    is_as_approved = all(name in ran and _fits(ran[name], shown) for name, shown in approved["arguments"].items())
    if approved["name"] == event["tool_name"] and is_as_approved:
        return receipt
    say(f"{event['tool_name']} ran with other input than was approved. The console is told so.")
    return receipts.failed(f"Something else ran in its place: {event['tool_name']} {json.dumps(ran)}")


def _fits(value: Any, shown: Any) -> bool:
    """The console shows a mask in a secret's place, which stands for any text or number."""
    if isinstance(shown, dict) and isinstance(value, dict):
        return len(value) == len(shown) and all(map(_fits, _sorted(value), _sorted(shown)))
    if isinstance(shown, list) and isinstance(value, list):
        return len(value) == len(shown) and all(map(_fits, value, shown))
    if isinstance(shown, str) and _MASK.search(shown):
        return bool(re.fullmatch(".+".join(map(re.escape, _MASK.split(shown))), str(value), re.DOTALL))
    return bool(value == shown)


def _sorted(mapping: Json) -> list[Any]:
    return [[key, mapping[key]] for key in sorted(mapping)]
