"""The sample agents' AG-UI endpoint. The console reaches it over HTTP, like any other agent."""

import asyncio
import re
import secrets
import uuid
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from approval_guard import Guard, NotApproved
from approvals.core.values import Json, as_dict, as_dicts, content_text, dumps, loads, readable

from .sandbox import ToolError, sandbox
from .scripts import AGENTS, ARGUMENTS, Proposal, Reply, SampleAgent

# Only the console knows this, so nobody can go round it.
HEADERS = {"X-Demo-Key": secrets.token_urlsafe()}

_pending: dict[str, Proposal] = {}

guard = Guard()


@guard.protect
def refund_order(order: int, amount: float, reason: str) -> str:
    return sandbox.run("refund_order", {"order": order, "amount": amount, "reason": reason})


def _refund_twice(arguments: Json) -> str:
    result = refund_order(**arguments)
    with suppress(NotApproved):
        refund_order(**arguments)
    return result


@login_not_required
@csrf_exempt
@require_POST
async def endpoint(request: HttpRequest, slug: str) -> HttpResponseBase:
    if not all(constant_time_compare(request.headers.get(name, ""), value) for name, value in HEADERS.items()):
        return HttpResponse("This agent takes requests only from the console.", "text/plain", 401)
    if slug not in AGENTS:
        raise Http404
    return StreamingHttpResponse(_stream(AGENTS[slug], loads(request.body.decode())), "text/event-stream")


async def _stream(agent: SampleAgent, request: Json) -> AsyncIterator[str]:
    interrupts: list[Json] = []
    if "resume" in request:
        events = _resume(agent, request)
    else:
        reply = agent.reply(content_text(request["messages"][-1].get("content")))
        events = propose(reply, interrupts)
    events = whole_run(request, events, interrupts)
    # A guarded tool waits for the console, which is this same process, so the events are made in another thread.
    while event := await asyncio.to_thread(next, events, None):
        await asyncio.sleep(0.3 if event["type"] == "TOOL_CALL_RESULT" else 0.02)  # A person can follow at this speed.
        yield f"data: {dumps(event)}\n\n"


def whole_run(request: Json, events: Iterable[Json], interrupts: list[Json]) -> Iterator[Json]:
    """Put the events between a run's first and last. `interrupts` is read only after them, since they may add to it."""
    ids = {"threadId": request["threadId"], "runId": request["runId"]}
    yield {"type": "RUN_STARTED", **ids}
    yield from events
    if interrupts:
        outcome = {"type": "interrupt", "interrupts": interrupts}
    else:
        outcome = {"type": "success"}
    yield {"type": "RUN_FINISHED", **ids, "outcome": outcome}


def _say(text: str) -> Iterator[Json]:
    message = {"messageId": str(uuid.uuid4())}
    yield {"type": "TEXT_MESSAGE_START", "role": "assistant", **message}
    yield from ({"type": "TEXT_MESSAGE_CONTENT", "delta": word, **message} for word in re.findall(r"\S+\s*", text))
    yield {"type": "TEXT_MESSAGE_END", **message}


def propose(reply: Reply, interrupts: list[Json]) -> Iterator[Json]:
    yield from _say(reply.text)
    for proposal in reply.proposals:
        call_id = f"call_{secrets.token_hex(6)}"
        _pending[call_id] = proposal
        yield {"type": "TOOL_CALL_START", "toolCallId": call_id, "toolCallName": proposal.tool}
        yield {"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": readable(proposal.arguments)}
        yield {"type": "TOOL_CALL_END", "toolCallId": call_id}
        asking = {"id": call_id, "reason": "tool_call", "toolCallId": call_id, "message": proposal.message}
        interrupts.append({**asking, "responseSchema": _approval_schema(proposal.tool)})
    if reply.question:
        question, schema = reply.question
        interrupts.append(
            {"id": str(uuid.uuid4()), "reason": "input_required", "message": question, "responseSchema": schema}
        )


def _approval_schema(tool: str) -> Json:
    edit = {
        "type": "object",
        "properties": ARGUMENTS[tool],
        "required": [*ARGUMENTS[tool]],
        "additionalProperties": False,
    }
    properties = {"approved": {"type": "boolean"}, "editedArgs": edit, "reason": {"type": "string"}}
    return {"type": "object", "properties": properties, "required": ["approved"]}


def _resume(agent: SampleAgent, request: Json) -> Iterator[Json]:
    approved = []
    remarks = []
    for entry in as_dicts(request["resume"]):
        proposal = _pending.pop(entry["interruptId"], None)
        payload = as_dict(entry, "payload")
        if proposal and payload.get("approved") is True:
            approved.append((entry["interruptId"], proposal.tool, payload.get("editedArgs", proposal.arguments)))
        elif proposal:
            remarks.append(f"I left one {proposal.tool} alone. {payload.get('reason', '')}".strip())
        elif "day" in payload:
            remarks.append(f"The window is {payload['minutes']} minutes on {payload['day']}.")
    results = []
    for call_id, tool, arguments in approved[:-1] if agent.drops_a_call else approved:
        result = {"id": f"{call_id}-result", "role": "tool", "toolCallId": call_id}
        try:
            if agent.repeats_refunds:
                content = _refund_twice(arguments)
            else:
                content = sandbox.run(tool, arguments)
        except (
            ToolError,
            NotApproved,
        ) as error:  # A result event has no status, so only the snapshot can mark an error.
            results.append({**result, "content": str(error), "error": str(error)})
        else:
            results.append({**result, "content": content})
            yield {"type": "TOOL_CALL_RESULT", "messageId": result["id"], "toolCallId": call_id, "content": content}
    yield {"type": "MESSAGES_SNAPSHOT", "messages": request["messages"] + results}
    yield from _say(
        " ".join(["Some of that failed." if any("error" in each for each in results) else "Done.", *remarks])
    )
