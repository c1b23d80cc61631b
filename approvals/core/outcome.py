"""What a run came to, once its stream is over."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from . import asking, findings
from .calls import Call, Chip, Place, Sign
from .dialects.base import Aftermath, Dialect, Hold
from .findings import Finding
from .fold import Fold
from .items import Item
from .limits import LimitExceeded
from .runs import RunKind, Stall
from .values import as_dict, as_json_text, as_text


class Transport(StrEnum):
    CLOSED = "closed"  # the stream ended, by itself or not; its events say how far the run got
    STOPPED = "stopped"  # the console stopped reading, so not even a final event is the last word
    UNDELIVERED = "undelivered"  # the agent never started the run


@dataclass(frozen=True)
class Ending:
    transport: Transport = Transport.CLOSED
    cause: str = "the stream ended with no final event"


class Result(StrEnum):
    FINISHED = "finished"
    PAUSED = "paused"
    CANCELLED = "cancelled"
    FAILED = "failed"
    CUT = "cut"
    UNDELIVERED = "undelivered"


@dataclass
class Outcome:
    result: Result
    dialect: Dialect
    error: str = ""
    items: list[Item] = field(default_factory=list)  # a new batch
    stall: Stall | None = None  # of the new batch if there is one, otherwise of the last
    held: Sequence[Item] = ()  # what the agent may still be waiting for
    findings: list[Finding] = field(default_factory=list)


def conclude(fold: Fold, ending: Ending, now: datetime) -> Outcome:
    """Decide how the run ended, and bring every chip to rest."""
    fold.close()
    if ending.transport == Transport.UNDELIVERED:
        outcome = _undelivered(fold, ending.cause)
    elif fold.error is not None:
        outcome = _failed(fold, as_text(fold.error.get("code")), as_json_text(fold.error.get("message"))[:1000])
    elif ending.transport == Transport.STOPPED or not fold.finished:
        outcome = _cut(fold, ending.cause)
    else:
        try:
            outcome = _finished(fold, now)
        except LimitExceeded as error:
            outcome = _failed(fold, "", str(error))
    _rest(fold, outcome)
    _add_findings(fold, outcome)
    return outcome


def _subject(fold: Fold) -> str:
    return f"run-{fold.run.number}"


def _call(fold: Fold, item: Item) -> Call | None:
    return None if item.call_number is None else fold.conversation.calls[item.call_number]


def _without_result(fold: Fold, items: Sequence[Item]) -> list[Item]:
    return [item for item in items if not ((call := _call(fold, item)) and call.ran)]


def _stall(fold: Fold, outcome: Outcome, stall: Stall, held: Sequence[Item] | None = None) -> Outcome:
    if fold.run.kind == RunKind.CLOSE and stall not in (Stall.HELD, Stall.PARTIAL):
        return outcome  # a closed batch stays closed, unless the agent says that it still holds it
    sent = [answer.item for answer in fold.run.answers]
    outcome.stall, outcome.held = stall, _without_result(fold, sent) if held is None else held
    outcome.findings += findings.about_stall(stall, outcome.error, outcome.dialect, _subject(fold), fold.ended_at)
    return outcome


def _nothing_ran(fold: Fold) -> None:
    for call in fold.conversation.in_flight():
        if call.decision and call.status == Chip.RUNNING:
            call.move(Chip.NOT_RUN)


def _confirm_release(fold: Fold) -> None:
    """The agent had run nothing and was still holding the calls. Now that it has let go, they never will run."""
    if fold.run.releases and fold.run.stall == Stall.REISSUED:
        for call in fold.conversation.calls.values():
            if call.approved and call.has(Sign.RELEASED):
                call.move(Chip.NOT_RUN)


def _undelivered(fold: Fold, cause: str) -> Outcome:
    outcome = Outcome(Result.UNDELIVERED, fold.judge.dialect, cause)
    if fold.run.kind == RunKind.CLOSE and fold.run.stall in (Stall.REISSUED, Stall.PARTIAL, Stall.HELD):
        outcome.error = f"it could not be told that the batch is closed, because {cause}"
        return _stall(fold, outcome, Stall.HELD, [])  # with nothing held, the next close sends nothing
    if not fold.run.resumes or fold.run.kind == RunKind.CLOSE:
        outcome.findings.append(findings.message_undelivered(cause, _subject(fold)))
        return outcome
    _nothing_ran(fold)
    _stall(fold, outcome, Stall.UNDELIVERED, [answer.item for answer in fold.run.answers])
    if fold.run.stall in (Stall.PARTIAL, Stall.REISSUED):  # the same recovery is still the right one
        outcome.stall = Stall(fold.run.stall)
    return outcome


def _failed(fold: Fold, code: str, message: str) -> Outcome:
    cause = (message or "the agent gave no reason") + (f" ({code[:100]})" if code else "")
    outcome, run = Outcome(Result.FAILED, fold.judge.dialect, cause), fold.run
    at_once = fold.readable_events <= 1 + fold.started
    refusal = None if fold.judge.saw_a_result else outcome.dialect.refusal(code, message, at_once=at_once)
    if refusal == Stall.HELD:
        _nothing_ran(fold)
        last = max((item.batch_number for item in run.decided), default=0)
        # A host may go on holding a hosted call that ran, since no result came under the id that it asked about.
        held = [
            item
            for item in run.decided
            if item.batch_number == last and not ((call := _call(fold, item)) and call.ran and not call.aliases)
        ]
        return _stall(fold, outcome, refusal, held)
    if refusal and run.resumes:
        _nothing_ran(fold)
        if refusal == Stall.FORGOTTEN:
            _confirm_release(fold)
            if any(
                call.decision and not call.refused and call.status == Chip.UNCONFIRMED for call in fold.judge.answered
            ):
                return _stall(fold, outcome, Stall.SPENT, [])
        # Only people's own answers can be corrected; a recovery's are not theirs.
        correctable = run.kind not in (RunKind.RELEASE, RunKind.RESEND_REMAINING)
        return _stall(fold, outcome, refusal if correctable or refusal == Stall.FORGOTTEN else Stall.HELD)
    outcome.findings.append(findings.run_failed(cause, _subject(fold), fold.ended_at))
    return outcome


def _cut(fold: Fold, cause: str) -> Outcome:
    outcome = Outcome(Result.CUT, fold.judge.dialect, cause)
    fold.ended_at = fold.place.sequence
    if fold.run.resumes and fold.run.kind != RunKind.CLOSE:
        return _stall(fold, outcome, Stall.UNKNOWN)
    outcome.findings.append(findings.run_failed(cause, _subject(fold), fold.ended_at))
    return outcome


def _outcome_type(outcome: Any) -> str | None:
    """None if it cannot be read. Before 1.0, an outcome was a bare word."""
    if outcome is None:
        return "success"
    if outcome in ("success", "interrupt", "cancelled"):
        return str(outcome)
    return kind if isinstance(kind := as_dict(outcome).get("type"), str) else None


def _finished(fold: Fold, now: datetime) -> Outcome:
    ended_as = _outcome_type(fold.pause.finished.get("outcome"))
    if ended_as == "cancelled" and not fold.pause.interrupts:  # stopped on purpose, so it waits for nothing
        return Outcome(Result.CANCELLED, fold.judge.dialect)
    asked = asking.read(fold)
    outcome = Outcome(Result.FINISHED, asked.dialect if asked.items else fold.judge.dialect)
    if ended_as == "interrupt" and not asked.items:
        return _failed(fold, "", "the agent paused without saying what for")
    if ended_as is None and not asked.items:
        return _failed(fold, "", "the agent ended it with an outcome that cannot be read")
    # The protocol has a client finish such a run, so that later versions can add outcomes.
    if ended_as not in ("success", "cancelled") and not asked.items:
        outcome.findings.append(findings.outcome_unknown(_subject(fold), fold.ended_at))
    hold = _hold(fold, asked, outcome.dialect)
    if hold and hold.progress and fold.run.releases:  # no news for people: the same release goes on
        outcome.stall, outcome.held = hold.stall, hold.items
        return outcome
    if hold and hold.stall != Stall.WOULD_RERUN:
        if hold.stall == Stall.FORGOTTEN:
            outcome.error = "it went on as if the thread were new"
            _nothing_ran(fold)
        # Asking again after being told no to everything leaves nothing safe to try.
        stuck = hold.stall == Stall.REISSUED and fold.run.releases
        outcome.error = "it asked again after every call was rejected" if stuck else outcome.error
        return _stall(fold, outcome, Stall.HELD if stuck else hold.stall, hold.items)
    _confirm_release(fold)
    if asked.items:
        asked.open(now)
        outcome.result, outcome.items = Result.PAUSED, asked.items
        if missing := sum(not item.listed for item in asked.items):
            outcome.findings.append(findings.interrupts_missing(missing, asked.dialect, _subject(fold), fold.ended_at))
        if fold.run.resumes and any(item.call_number is None for item in asked.repeats):
            outcome.findings.append(findings.question_reissued(_subject(fold), fold.ended_at))
    return _stall(fold, outcome, hold.stall, []) if hold else outcome


def _hold(fold: Fold, asked: asking.Asking, dialect: Dialect) -> Hold | None:
    answers = fold.run.answers
    aftermath = Aftermath(
        answers=answers,
        unanswered=[each for each in answers if not ((call := _call(fold, each.item)) and call.answered)],
        reissued=list(asked.repeats.values()),
        fresh=[item for item in asked.items if item not in asked.repeats],
        call=lambda item: _call(fold, item),
        decided=fold.run.decided,
        history_lost=fold.history_lost,
    )
    return dialect.hold(aftermath)


def _rest(fold: Fold, outcome: Outcome) -> None:
    """No chip stays `running` after its run: it is held up by something, or it is unconfirmed."""
    run, calls = fold.run, fold.conversation.calls
    asked = {item.call_number for item in outcome.items}
    siblings = {calls[number].run_number for number in asked if number is not None}
    holds_all = None in asked or outcome.stall not in (None, Stall.UNKNOWN, Stall.FORGOTTEN, Stall.SPENT)
    # A run that failed or stalled has a warning of its own, which speaks for the calls that it left open.
    ended_well = outcome.result in (Result.FINISHED, Result.PAUSED, Result.CANCELLED) and not outcome.stall
    for call in fold.conversation.in_flight():
        for_client = call.name in run.client_tools
        if call.number in asked:
            held = True
        elif call.decision:
            held = call.run_number in siblings
        elif call.number in fold.replayed:
            held = False
        else:
            current = call.run_number == run.number
            awaits_client = for_client and (run.resumes or (current and fold.finished))
            held = awaits_client or holds_all or call.run_number in siblings or (current and bool(asked))
        call.move(Chip.WAITING if held else Chip.UNCONFIRMED)
        if ended_well and not (held or call.decision or call.number in fold.replayed or for_client):
            call.note(Sign.UNANSWERED, Place(run.number, fold.ended_at))


def _add_findings(fold: Fold, outcome: Outcome) -> None:
    calls, subject = fold.conversation.calls.values(), _subject(fold)
    fault = outcome.dialect.known_faults.get(outcome.stall or "", "")
    for call in calls:
        outcome.findings += findings.about_call(call, outcome.dialect, fold.ended_at, fault)
    if omitted := [call for call in calls if any(e["run"] == fold.run.number for e in call.signs(Sign.OMITTED))]:
        outcome.findings.append(findings.snapshot_incomplete(omitted, subject))
    if fold.violations and fold.readable_events:
        outcome.findings.append(findings.protocol_violations(fold.violations, subject))
