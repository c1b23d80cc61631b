"""Building a recovery's answers and message, and keeping the calls' statuses true while it goes on."""

from collections.abc import Sequence
from dataclasses import replace

from approvals.calls import status
from approvals.calls.status import News, Proof
from approvals.core.calls import MAY_HAVE_RUN, Call, CallStatus, EventRef, Sign, sources_disagree
from approvals.core.items import Answer, Item
from approvals.core.runs import Stall
from approvals.core.values import readable, same
from approvals.core.votes import Action, Decision

from .. import state
from ..conversation import Conversation
from ..history import NOTE_PREFIX


def as_decided(items: Sequence[Item]) -> list[Answer]:
    return [Answer(item, item.decision) for item in items if item.decision]


def refusing(items: Sequence[Item]) -> list[Answer]:
    """Make answers that say no to everything. For a question, that goes out as a cancel."""
    return [Answer(item, Decision(Action.REJECT)) for item in items]


def note_released(conversation: Conversation, run_number: int, items: Sequence[Item], stall: str) -> None:
    """Note that the console itself takes back these approvals, so the agent's "rejected" is no surprise."""
    for call in _calls(conversation, items):
        if call.approved and call.is_undone:
            in_doubt = call.status == CallStatus.UNCONFIRMED and stall in (Stall.UNKNOWN, Stall.HELD)
            call.note(Sign.RELEASED, EventRef(run_number, source="console"), MAY_HAVE_RUN if in_doubt else "")


def abandon(conversation: Conversation, items: Sequence[Item], *, last_run: int, unsent: bool = False) -> None:
    """End every call that is still waiting or running, because nothing more will be sent for these items.

    That proves nothing about an approval which the agent already has. So an approved call is `not_run` only if the
    decisions on these items are `unsent`, or if the guard gave it no permit up to the thread's last run.
    """
    asked = _calls(conversation, items)
    untied = (item.decision or Decision(Action.CANCEL) for item in items if not item.call_number)
    conversation.cover_open_calls(untied, max((message.run_number for message in conversation.messages), default=0))
    for call in conversation.in_flight():
        never_left = unsent and call in asked
        had_no_permit = any(entry["run"] == last_run for entry in call.signs(Sign.NO_PERMIT))
        if call in asked and not call.decision:
            status.decide(call, Decision(Action.CANCEL))
        elif call.approved and never_left:
            status.rule_out(call, Proof.NEVER_LEFT)
        elif call.approved and had_no_permit:
            status.rule_out(call, Proof.NO_PERMIT)
        else:
            status.move(call, News.SILENCE)
    not_run = [item for item in items for call in _calls(conversation, [item]) if call.status == CallStatus.NOT_RUN]
    if any(item.state_change for item in not_run):
        conversation.set_state(state.settled(conversation.state, refusing(not_run)))


def left_undone(
    conversation: Conversation, items: Sequence[Item], pending: Sequence[Item], *, forgotten: bool = False
) -> list[Item]:
    """Among the pending items and their siblings, give one for each call that people wanted and that has no result."""
    wanted = [Action.APPROVE, Action.RESPOND, *([Action.EXPIRE] if forgotten else [])]
    siblings = conversation.with_siblings(_calls(conversation, pending))
    if forgotten:  # One that an earlier resume approved may have run before the agent forgot the rest.
        siblings = [call for call in siblings if call.status != CallStatus.UNCONFIRMED]
    undone = {call.number for call in siblings if call.decision in wanted and call.is_undone}
    questions = [
        item for item in pending if item.call_number is None and item.decision and item.decision.action in wanted
    ]
    by_call = {item.call_number: item for item in items if item.call_number in undone}
    return [*by_call.values(), *(questions if forgotten else [])]


def follow_up(conversation: Conversation, items: Sequence[Item]) -> str:
    """Give the message that asks for calls again. It never quotes a rejected one."""
    if not items:
        return NOTE_PREFIX + "What you last asked for was refused, and did not run. Carry on without it."
    if not (calls := _calls(conversation, items)):
        return NOTE_PREFIX + "Your last question was lost before it could be answered. Please ask it again."
    lines = [f"- {call.name} {readable(call.arguments)}" for call in calls]
    request = (
        "These tool calls did not run. Make exactly these calls again, with exactly these arguments, and no others:"
    )
    return "\n".join([NOTE_PREFIX + request, *lines])


def carries_to(approved: Item, item: Item) -> bool:
    """Say whether an approval given for one item is, beyond doubt, an approval of the other."""
    decision = approved.decision
    return (
        decision is not None
        and decision.action == Action.APPROVE
        and Action.APPROVE in item.actions
        and item.tool == approved.tool
        and item.arguments is not None
        and not sources_disagree(item.argument_sources)
        and same(item.arguments, Answer(approved, decision).arguments)
    )


def repeats(conversation: Conversation, asked_for: Sequence[Item], run_number: int) -> dict[Call, Call | None]:
    """For the call of each of these items, find the same call as the run proposed it again, if it did."""
    proposed = [call for call in conversation.calls.values() if call.run_number == run_number]
    found = {}
    for call in _calls(conversation, asked_for):
        alike = (each for each in proposed if each.name == call.name and same(each.arguments, call.arguments))
        found[call] = repeat = next(alike, None)
        if repeat:
            proposed.remove(repeat)
    return found


def reopened(conversation: Conversation, items: Sequence[Item]) -> list[Item]:
    """Give the same items, undecided. Their calls become new occurrences, because a status never goes back."""
    occurrences: dict[int | None, int] = {}
    for call in conversation.in_flight():  # The agent did not take the earlier answers.
        call.uncover()
    for earlier in _calls(conversation, items):
        call = conversation.add_occurrence(earlier, earlier.call_id, earlier.run_number)
        call.argument_sources = earlier.argument_sources
        call.evidence = earlier.signs(Sign.ANNOUNCED, Sign.ASKED, Sign.CHANGED, Sign.GARBLED)
        status.move(call, News.HELD_UP)
        occurrences[earlier.number] = call.number
    return [
        replace(item, id="", decision=None, call_number=occurrences.get(item.call_number), forgotten_at=item.expires_at)
        for item in items
    ]


def _calls(conversation: Conversation, items: Sequence[Item]) -> list[Call]:
    return conversation.by_numbers(item.call_number for item in items)
