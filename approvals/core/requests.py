"""What the console sends: a `RunAgentInput` for a message, or for a resume."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from . import history, state
from .calls import Chip, Sign
from .conversation import Conversation
from .dialects.base import Dialect
from .items import Answer, Kind
from .values import Json, digest


class ConflictingAnswers(Exception):
    """Two items share an interrupt id, so they get one entry, and were answered differently."""


@dataclass(frozen=True)
class Address:
    agent: str
    thread_id: str
    run_id: str
    options: Json = field(default_factory=dict)  # the client's `tools`, `context` and `forwardedProps`


def message_request(conversation: Conversation, address: Address, pending: frozenset[int] = frozenset()) -> Json:
    return {
        "threadId": address.thread_id,
        "runId": address.run_id,
        "messages": history.render(conversation, pending),
        "state": conversation.state,
        "tools": address.options.get("tools", []),
        "context": address.options.get("context", []),
        "forwardedProps": address.options.get("forwardedProps", {}),
    }


def resume_request(
    conversation: Conversation, address: Address, dialect: Dialect, answers: Sequence[Answer], paused_run_id: str
) -> Json:
    """One request that carries all the answers. May raise `ConflictingAnswers` or the dialect's `Unanswerable`."""
    answers_by_id: dict[object, Answer] = {}
    for answer in answers:
        first = answers_by_id.setdefault(answer.item.key, answer)
        if first.decision.substance != answer.decision.substance:
            raise ConflictingAnswers(answer.item.interrupt_id)
    distinct = list(answers_by_id.values())
    # To the agent, the calls being answered are still open, and so are siblings that it has not reported on.
    calls = conversation.called(answer.item.call_number for answer in answers)
    siblings = [call for call in conversation.with_siblings(calls) if not call.answered]
    pending = frozenset(call.number for call in calls + siblings if call.result is None)
    request = message_request(conversation, address, pending)
    request["state"] = state.settled(conversation.state, answers)
    request["resume"] = [
        {**dialect.entry(answer), "metadata": {"approval_console": _binding(answer, address, paused_run_id)}}
        for answer in distinct
    ]
    dialect.shape(request, distinct)
    return request


def _binding(answer: Answer, address: Address, paused_run_id: str) -> Json:
    item = answer.item
    binding = {"agent": address.agent, "threadId": address.thread_id, "runId": paused_run_id}
    if item.call_id:
        binding |= {"toolCallId": item.call_id, "tool": item.tool}
    if item.call_id or item.kind == Kind.APPROVAL:
        binding["argumentsDigest"] = digest(answer.arguments)
    return binding


def dispatch(conversation: Conversation, answers: Sequence[Answer]) -> None:
    """Show the answers as on their way: approved calls start, with those that only waited for them."""
    conversation.set_state(state.settled(conversation.state, answers))
    calls = conversation.called(answer.item.call_number for answer in answers)
    refused = {answer.item.call_number for answer in answers if answer.decision.refuses}
    for call in conversation.with_siblings(calls):
        if call.decision and not (call.refused or call.number in refused or call.has(Sign.RELEASED)):
            call.move(Chip.RUNNING)
