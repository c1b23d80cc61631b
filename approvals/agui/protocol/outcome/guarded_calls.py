"""What the end of a run proves about the calls of tools that its response named as guarded.

Such a tool cannot run without a permit, and the run's grant has ended. So the permits say what ran, and the stream
says nothing.
"""

from approvals.calls import status
from approvals.calls.status import News, Proof
from approvals.core.calls import Call, CallStatus, EventRef, Sign
from approvals.core.items import Item

from ..stream.fold import Fold


def doubt_permitted(fold: Fold) -> None:
    """A call with a permit and no receipt may have run, or may still be running."""
    for call in fold.conversation.in_flight():
        if call.name in fold.recorder.guarded_tools and call.has(Sign.PERMIT):
            status.move(call, News.SILENCE)


def has_not_run(fold: Fold, call: Call) -> bool:
    """Say whether an open call is certain not to have run, because the guard was there whenever it could."""
    before = any(entry["run"] == fold.run.number - 1 for entry in call.signs(Sign.NO_PERMIT))
    could_have_run_before = call.approved and call not in fold.recorder.answered and not before
    return fold.recorder.is_guarded(call) and not (could_have_run_before or call.number in fold.replays.left_open)


def settle_without_permit(fold: Fold, call: Call, *, asked: bool, waits: bool, paused: bool) -> None:
    """End the call as refused or as `not_run`, unless it can still run in this turn.

    An agent that pauses again may be keeping an approved call for later, unless it has answered or repeated that call.
    """
    proposed = (each for each in fold.conversation.in_flight() if each.run_number == fold.run.number)
    kept = paused and not any(each.repeats(call) for each in proposed)
    still_open = asked or (not call.answered and (kept if call.approved else waits))
    call.result = None  # The agent's words stay in the evidence.
    if call.approved or not still_open:
        call.note(Sign.NO_PERMIT, EventRef(fold.run.number, fold.end.sequence, "guard"))
    if still_open:
        status.move(call, News.HELD_UP)
    elif call.refusal:
        status.show_refusal(call)
    else:
        status.rule_out(call, Proof.NO_PERMIT)


def dropped(fold: Fold) -> list[Item]:
    """Give one item for each approved call that this run should have carried out, and certainly did not."""
    calls = fold.conversation.with_siblings(fold.recorder.answered)
    not_run = {
        call.number
        for call in calls
        if call.approved
        and call.status == CallStatus.NOT_RUN
        and any(entry["run"] == fold.run.number for entry in call.signs(Sign.NO_PERMIT))
    }
    return list({item.call_number: item for item in fold.run.last_turn_items if item.call_number in not_run}.values())


def leave_no_doubt(fold: Fold) -> bool:
    """Say whether the guard accounts for everything that the run's answers could have set off."""
    siblings = fold.conversation.with_siblings(fold.recorder.answered)
    return (
        all(answer.item.call_number for answer in fold.run.answers)
        and all(call.name in fold.recorder.guarded_tools for call in fold.recorder.answered)
        and not any(
            call.status == CallStatus.UNCONFIRMED and (call in siblings or call.run_number == fold.run.number)
            for call in fold.conversation.calls.values()
        )
    )
