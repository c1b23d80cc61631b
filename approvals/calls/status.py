"""The status of a call. Nothing else sets one.

A call is in flight while it is `waiting` or `running`. News then ends it in one of these ways:

    executed, failed              It ran. The agent, the tool's receipt or a reviewer has said so.
    rejected, cancelled, expired  People said no, and nothing shows that it ran.
    not_run                       It did not run, and there is a `Proof` of that.
    unconfirmed                   It may or may not have run.

The table says what each piece of news makes of each status. These rules shape it:

- A call that is over never waits again. If it is asked about again, that is a new occurrence.
- What ran stays so. Only `executed` can still become `failed`.
- An agent can report anything at any time, so a report that proves nothing leaves the status as it is.
- The console's own acts are possible only in some statuses. Any other is a fault in the console, and raises.

Two rules stand above the table. A receipt is final. And only a reviewer can say that a permitted call did not run.

This module has no Django and no I/O. The caller stores the call.
"""

from enum import Enum, auto

from approvals.core.calls import Call, CallStatus, EventRef, Sign, action_of
from approvals.core.values import Json
from approvals.core.votes import Action, Decision


class IllegalMove(Exception):
    """The console has tried something that cannot happen to a call in this status."""


class News(Enum):
    HELD_UP = auto()  # It is asked about, or waits for a call that is.
    SENT = auto()  # Its approval has left.
    REFUSED = auto()  # People have said no to it.
    RESULT = auto()  # The agent has reported its first result.
    ERROR = auto()  # The agent has reported that it failed.
    CONTRADICTION = auto()  # What the agent has reported does not fit the decision.
    SILENCE = auto()  # No word of it has come, and none is expected.
    PERMIT = auto()  # Its tool was allowed to start.
    GOOD_RECEIPT = auto()  # The tool says that it succeeded.
    BAD_RECEIPT = auto()  # The tool says that it failed.
    SEEN_TO_HAVE_RUN = auto()  # A reviewer has checked the real system.
    RESTORE = auto()  # It comes from a backup, so anything may have happened to it since.


class Proof(Enum):
    """How it is known that a call did not run. Giving up is no proof."""

    NEVER_LEFT = auto()  # Its approval was not sent.
    TURNED_AWAY = auto()  # The agent did not get the approval, or refused the request that held it.
    FRAMEWORK_SAYS_SO = auto()  # A known framework has treated it as refused.
    NO_PERMIT = auto()  # Its tool cannot start without a permit, and can no longer get one.
    CHECKED = auto()  # A reviewer has checked the real system.


class _Cell(Enum):
    STAYS = auto()
    ILLEGAL = auto()
    AS_REFUSED = auto()  # It becomes `rejected`, `cancelled` or `expired`, by the kind of no.


_STAYS, _ILLEGAL, _AS_REFUSED = _Cell
_WAITING = CallStatus.WAITING
_RUNNING = CallStatus.RUNNING
_EXECUTED = CallStatus.EXECUTED
_FAILED = CallStatus.FAILED
_NOT_RUN = CallStatus.NOT_RUN
_UNCONFIRMED = CallStatus.UNCONFIRMED

_COLUMNS: dict[str, int] = {
    CallStatus.WAITING: 0,
    CallStatus.RUNNING: 0,
    CallStatus.NOT_RUN: 1,
    CallStatus.UNCONFIRMED: 2,
    CallStatus.EXECUTED: 3,
    CallStatus.FAILED: 4,
    CallStatus.REJECTED: 5,
    CallStatus.CANCELLED: 5,
    CallStatus.EXPIRED: 5,
}
# fmt: off
_MOVES: dict[News | Proof, tuple[CallStatus | _Cell, ...]] = {
    #                         in flight     not_run       unconfirmed  executed   failed     refused
    News.HELD_UP:            (_WAITING,     _ILLEGAL,     _ILLEGAL,    _STAYS,    _STAYS,    _ILLEGAL),
    News.SENT:               (_RUNNING,     _RUNNING,     _STAYS,      _STAYS,    _STAYS,    _STAYS),
    News.REFUSED:            (_AS_REFUSED,  _STAYS,       _STAYS,      _STAYS,    _STAYS,    _STAYS),
    News.RESULT:             (_EXECUTED,    _EXECUTED,    _EXECUTED,   _ILLEGAL,  _ILLEGAL,  _STAYS),
    News.ERROR:              (_FAILED,      _FAILED,      _FAILED,     _FAILED,   _STAYS,    _STAYS),
    News.CONTRADICTION:      (_UNCONFIRMED, _STAYS,       _STAYS,      _STAYS,    _STAYS,    _UNCONFIRMED),
    News.SILENCE:            (_UNCONFIRMED, _ILLEGAL,     _ILLEGAL,    _ILLEGAL,  _ILLEGAL,  _ILLEGAL),
    News.PERMIT:             (_STAYS,       _UNCONFIRMED, _STAYS,      _STAYS,    _STAYS,    _ILLEGAL),
    News.GOOD_RECEIPT:       (_EXECUTED,    _EXECUTED,    _EXECUTED,   _STAYS,    _EXECUTED, _ILLEGAL),
    News.BAD_RECEIPT:        (_FAILED,      _FAILED,      _FAILED,     _FAILED,   _STAYS,    _ILLEGAL),
    News.SEEN_TO_HAVE_RUN:   (_ILLEGAL,     _ILLEGAL,     _EXECUTED,   _ILLEGAL,  _ILLEGAL,  _ILLEGAL),
    News.RESTORE:            (_UNCONFIRMED, _UNCONFIRMED, _STAYS,      _STAYS,    _STAYS,    _STAYS),
    Proof.NEVER_LEFT:        (_NOT_RUN,     _ILLEGAL,     _ILLEGAL,    _ILLEGAL,  _ILLEGAL,  _ILLEGAL),
    Proof.TURNED_AWAY:       (_NOT_RUN,     _ILLEGAL,     _ILLEGAL,    _ILLEGAL,  _ILLEGAL,  _ILLEGAL),
    Proof.FRAMEWORK_SAYS_SO: (_NOT_RUN,     _STAYS,       _NOT_RUN,    _STAYS,    _STAYS,    _STAYS),
    Proof.NO_PERMIT:         (_NOT_RUN,     _STAYS,       _NOT_RUN,    _ILLEGAL,  _ILLEGAL,  _ILLEGAL),
    Proof.CHECKED:           (_ILLEGAL,     _ILLEGAL,     _NOT_RUN,    _ILLEGAL,  _ILLEGAL,  _ILLEGAL),
}
# fmt: on
_STATUS_FOR_REFUSAL: dict[str, CallStatus] = {
    Action.REJECT: CallStatus.REJECTED,
    Action.CANCEL: CallStatus.CANCELLED,
    Action.EXPIRE: CallStatus.EXPIRED,
}


def move(call: Call, news: News) -> None:
    """Give the call the status that this news leads to. Raises `IllegalMove`."""
    _apply(call, news)


def rule_out(call: Call, proof: Proof) -> None:
    """Make the call `not_run`. If it has a permit, it is only in doubt, unless a reviewer has checked."""
    if proof == Proof.CHECKED or not call.has(Sign.PERMIT):
        _apply(call, proof)
    elif call.in_flight:
        _apply(call, News.SILENCE)


def _apply(call: Call, cause: News | Proof) -> None:
    if call.receipt:
        return
    cell = _MOVES[cause][_COLUMNS[call.status]]
    if cell == _ILLEGAL:
        raise IllegalMove(f"{cause} cannot happen to call {call.number}, which is {call.status}.")
    if cell == _AS_REFUSED:
        call.status = _STATUS_FOR_REFUSAL[call.refusal]
    elif isinstance(cell, CallStatus):
        call.status = cell


def decide(call: Call, decision: Decision) -> None:
    """Put a submitted decision on the call.

    Two items may be about one call. A no to either stands, and an answer to one takes nothing from an approval.
    """
    action = action_of(decision)
    if call.refused or (call.approved and action == Action.RESPOND):
        return
    call.decision = action
    call.reason = decision.reason
    call.edited_arguments = decision.edited_arguments
    if decision.says_yes or decision.says_no:
        call.uncover()
        show_refusal(call)


def show_refusal(call: Call) -> None:
    """Give the call the status of the no that people have said to it, if they have."""
    if call.refusal:
        move(call, News.REFUSED)


def take_permit(call: Call, run_number: int) -> None:
    """Note that the call's tool was allowed to start. A reviewer's word that it never did still stands."""
    call.note(Sign.PERMIT, EventRef(run_number, source="guard"))
    if not call.confirmation:
        move(call, News.PERMIT)


def take_receipt(call: Call, run_number: int, receipt: Json) -> None:
    """Take the tool's own word on how its permitted call ended."""
    take_permit(call, run_number)
    call.note(Sign.RECEIPT, EventRef(run_number, source="guard"))
    if receipt["status"] == CallStatus.EXECUTED:
        move(call, News.GOOD_RECEIPT)
    else:
        move(call, News.BAD_RECEIPT)
    call.receipt = receipt


def void_permit(call: Call, run_number: int, *, may_have_run_unguarded: bool) -> None:
    """Count the call as having no permit, because the guard never got it. If the call ran, that stands."""
    seen = EventRef(run_number, source="guard")
    call.evidence = [entry for entry in call.evidence if entry["kind"] != Sign.PERMIT]
    call.note(Sign.PERMIT_VOIDED, seen)
    # A call that is still in flight is settled when its run ends.
    if call.status == CallStatus.UNCONFIRMED and not may_have_run_unguarded:
        call.note(Sign.NO_PERMIT, seen)
        call.result = None
        rule_out(call, Proof.NO_PERMIT)


def take_back(call: Call) -> None:
    """End an approved call that needs a permit, and will now get none."""
    call.note(Sign.WITHDRAWN, EventRef(call.run_number, source="console"))
    rule_out(call, Proof.NO_PERMIT)


def confirm(call: Call, *, ran: bool, by: str, note: str, run_number: int) -> None:
    """Settle an unconfirmed call on a reviewer's word. A later result or receipt can still prove them wrong."""
    if ran:
        move(call, News.SEEN_TO_HAVE_RUN)
    else:
        rule_out(call, Proof.CHECKED)
    entry = {"kind": Sign.CONFIRMED, "source": "person", "run": run_number, "sequence": 0, "text": note}
    call.evidence = [*call.evidence, {**entry, "by": by, "ran": ran}]
