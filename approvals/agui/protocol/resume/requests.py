"""Building what the console sends: a `RunAgentInput` for a message, or for a resume."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from approvals.calls import status
from approvals.calls.status import News
from approvals.core.calls import Call, CallStatus, EventRef, Sign
from approvals.core.items import Answer, Kind
from approvals.core.values import Json, digest
from approvals.core.votes import Action, Decision

from .. import history, state
from ..conversation import Conversation
from ..dialects.base import ConflictingAnswers, Dialect
from ..event_fields import PROTOCOL_VERSION


@dataclass(frozen=True)
class Address:
    """Where a request goes, and for which turn."""

    agent: str
    thread_id: str
    run_id: str
    options: Json = field(default_factory=dict)  # These are the client's `tools`, `context` and `forwardedProps`.


def message_request(conversation: Conversation, address: Address, pending: frozenset[int] = frozenset()) -> Json:
    return {
        "threadId": address.thread_id,
        "runId": address.run_id,
        "protocolVersion": PROTOCOL_VERSION,
        "messages": history.render(conversation, pending),
        "state": conversation.state,
        "tools": address.options.get("tools", []),
        "context": address.options.get("context", []),
        "forwardedProps": address.options.get("forwardedProps", {}),
    }


def resume_request(
    conversation: Conversation, address: Address, dialect: Dialect, answers: Sequence[Answer], paused_run_id: str
) -> Json:
    """Make one request that carries all the answers.

    It may raise `ConflictingAnswers` or the dialect's `Unanswerable`.
    """
    _require_agreement(answers, lambda answer: dialect.answer_key(answer.item), "share one interrupt id")
    answers = _as_sent(conversation, answers)
    approvals = [each for each in answers if each.item.call_number and each.decision.action == Action.APPROVE]
    _require_agreement(approvals, lambda answer: answer.item.call_number, "are about the same call")
    first_by_key: dict[object, Answer] = {}
    for answer in sorted(answers, key=lambda answer: not answer.decision.says_no):
        first_by_key.setdefault(dialect.answer_key(answer.item), answer)
    distinct = [first_by_key[key] for key in dict.fromkeys(dialect.answer_key(answer.item) for answer in answers)]
    # To the agent, the calls being answered are still open, and so are siblings that it has not reported on.
    calls = conversation.by_numbers(answer.item.call_number for answer in answers)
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


def _require_agreement(answers: Sequence[Answer], key: Callable[[Answer], object], why: str) -> None:
    substances: dict[object, str] = {}
    for answer in answers:
        if substances.setdefault(key(answer), answer.decision.substance) != answer.decision.substance:
            raise ConflictingAnswers(f"Two items {why}, so they need the same answer.")


def _as_sent(conversation: Conversation, answers: Sequence[Answer]) -> list[Answer]:
    """Where several items guard one call, a no to one of them is a no to all. The agent might heed only the yes."""
    return [
        Answer(answer.item, Decision(Action.REJECT, call.reason))
        if (call := conversation.calls.get(answer.item.call_number or 0))
        and call.refused
        and not answer.decision.says_no
        else answer
        for answer in answers
    ]


def _binding(answer: Answer, address: Address, paused_run_id: str) -> Json:
    """Give what an agent can check to be sure that an answer is for this pause, this call and these arguments."""
    item = answer.item
    binding = {"agent": address.agent, "threadId": address.thread_id, "runId": paused_run_id}
    if item.call_id:
        binding |= {"toolCallId": item.call_id, "tool": item.tool}
    if item.call_id or item.kind == Kind.APPROVAL:
        binding["argumentsDigest"] = digest(answer.arguments)
    return binding


def note_queued(conversation: Conversation, answers: Sequence[Answer], dialect: Dialect, run_number: int) -> None:
    """Note on the calls what is to be sent about them."""
    answers = _as_sent(conversation, answers)
    if any(answer.item.state_change for answer in answers):
        conversation.set_state(state.settled(conversation.state, answers))
    conversation.cover_open_calls((each.decision for each in answers if not each.item.call_number), run_number)
    covered = [call for call in conversation.in_flight() if call.has(Sign.COVERED)]
    for answer in answers:
        for call in conversation.by_numbers([answer.item.call_number]) or covered:
            if (payload := dialect.entry(answer).get("payload")) is not None:
                call.sent_payloads = [*call.sent_payloads, payload]
            if call.confirmation and not answer.decision.refuses:
                call.note(Sign.SENT_AGAIN, EventRef(run_number, source="console"))


def note_sent(conversation: Conversation, answers: Sequence[Answer], *, resends: bool = False) -> list[Call]:
    """Make the approved calls `running`, and return them."""
    calls = conversation.by_numbers(answer.item.call_number for answer in answers)
    refused = {answer.item.call_number for answer in answers if answer.decision.refuses}
    siblings = conversation.with_siblings(calls)
    for call in siblings:
        # People were told for certain that it did not run, and may have approved or refused a repeat since.
        given_up = call.status == CallStatus.NOT_RUN and call.has(Sign.NO_PERMIT, Sign.CONFIRMED) and not resends
        if call.decision and not (call.refused or call.number in refused or call.has(Sign.RELEASED) or given_up):
            status.move(call, News.SENT)
    return [call for call in siblings if call.status == CallStatus.RUNNING]
