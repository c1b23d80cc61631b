"""Deciding what a run came to, once its stream is over: its result, a new batch or a stall, and its findings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from approvals.calls import call_warnings, status
from approvals.calls.status import News, Proof
from approvals.core.calls import MAY_HAVE_RUN, Call, CallStatus, EventRef, Sign
from approvals.core.findings import Code, Finding
from approvals.core.items import Item
from approvals.core.limits import LimitExceeded
from approvals.core.runs import RunKind, Stall
from approvals.core.values import as_dict, as_json_text, as_text

from .. import dialects
from ..dialects.base import SOME_RESULTS, Aftermath, Dialect
from ..responses.translation import Translation, about_consent
from ..resume import stalls
from ..stream.fold import Fold
from . import guard_warnings, guarded_calls, interrupts, warnings


class Transport(StrEnum):
    CLOSED = "closed"  # The stream ended, by itself or not; its events say how far the run got.
    STOPPED = "stopped"  # The console stopped reading, so a final event may not have been the last.
    UNDELIVERED = "undelivered"  # The agent never started the run.


@dataclass(frozen=True)
class Ending:
    """How the HTTP exchange ended."""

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
    items: list[Item] = field(default_factory=list)  # These make a new batch.
    stall: Stall | None = None  # It stalls the new batch if there is one, and otherwise the last.
    pending: Sequence[Item] = ()  # These are the items that the agent may still be waiting for.
    findings: list[Finding] = field(default_factory=list)
    premature: list[Finding] = field(default_factory=list)  # They hold, but the agent may yet send what they miss.
    # These are asked by an earlier run of the stream, and never put to anyone.
    wiped: list[Item] = field(default_factory=list)


def conclude(fold: Fold, ending: Ending, now: datetime) -> Outcome:
    """Decide how the run ended, and give every call a status that holds until the next run."""
    fold.close()
    guarded_calls.doubt_permitted(fold)
    if ending.transport == Transport.UNDELIVERED:
        outcome = _undelivered(fold, ending.cause)
    elif fold.end.error is not None:
        outcome = _failed(fold, as_text(fold.end.error.get("code")), as_json_text(fold.end.error.get("message"))[:1000])
    elif ending.transport == Transport.STOPPED or not fold.end.finished:
        outcome = _cut(fold, ending.cause)
    else:
        try:
            outcome = _finished(fold, now)
        except LimitExceeded as error:
            outcome = _failed(fold, "", str(error))
    _settle_open_calls(fold, outcome)
    if fold.recorder.guarded_tools:
        _restall_by_the_guard(fold, outcome)
    _add_findings(fold, outcome)
    outcome.wiped = _wiped(fold, outcome)
    return outcome


def _wiped(fold: Fold, outcome: Outcome) -> list[Item]:
    """Find what an earlier run of the stream paused for, and its last run did not ask again."""
    asked = {name for item in outcome.items for name in (item.call_id, item.interrupt_id) if name}
    return [item for item in fold.replays.wiped if (item.call_id or item.interrupt_id) not in asked]


def _subject(fold: Fold) -> str:
    return f"run-{fold.run.number}"


def _call(fold: Fold, item: Item) -> Call | None:
    if item.call_number is None:
        return None
    return fold.conversation.calls[item.call_number]


def _without_result(fold: Fold, items: Sequence[Item]) -> list[Item]:
    return [item for item in items if not ((call := _call(fold, item)) and call.ran)]


def _stall(fold: Fold, outcome: Outcome, observed: Stall, pending: Sequence[Item] | None = None) -> bool:
    """Stall the batch as the table in `stalls` says, and add the warning. False if it does not stall."""
    if (stall := stalls.stall_after(fold.run.kind, observed)) is None:
        return False
    sent = [answer.item for answer in fold.run.answers]
    outcome.stall = stall
    if pending is None:
        outcome.pending = _without_result(fold, sent)
    else:
        outcome.pending = pending
    warned_as = stall
    if observed == Stall.UNDELIVERED:
        warned_as = observed
    outcome.findings += warnings.about_stall(
        warned_as, outcome.error, outcome.dialect, _subject(fold), fold.end.sequence
    )
    return True


def _nothing_ran(fold: Fold) -> None:
    """Rule out the calls that the run would have started.

    An unknown framework may have run, without saying so yet, a call that an earlier resume approved.
    """
    if fold.recorder.dialect is dialects.STANDARD:
        calls = fold.recorder.answered
    else:
        calls = fold.conversation.in_flight()
    for call in calls:
        if call.decision and call.status == CallStatus.RUNNING:
            status.rule_out(call, Proof.TURNED_AWAY)


def _confirm_release(fold: Fold) -> None:
    """The agent had run nothing and was waiting. Now that it has taken the rejections, the calls will never run."""
    if fold.run.releases and fold.run.stall == Stall.REISSUED:
        for call in fold.conversation.calls.values():
            releases = call.signs(Sign.RELEASED)
            is_released_now = any(entry["run"] == fold.run.number for entry in releases)
            was_in_doubt = any(entry["text"] == MAY_HAVE_RUN for entry in releases)
            if call.approved and is_released_now and not was_in_doubt:
                status.rule_out(call, Proof.FRAMEWORK_SAYS_SO)


def _undelivered(fold: Fold, cause: str) -> Outcome:
    outcome = Outcome(Result.UNDELIVERED, fold.recorder.dialect, cause)
    run = fold.run
    if run.kind == RunKind.CLOSE and run.stall in stalls.KNOWN_TO_WAIT:
        outcome.error = f"it could not be told that the batch is closed, because {cause}"
        _stall(fold, outcome, Stall.HELD, [])  # With no item pending, the next close sends nothing.
    elif run.resumes and outcome.dialect.has_forgotten(cause):
        _nothing_ran(fold)
        _stall(fold, outcome, Stall.FORGOTTEN)
    elif _stall(fold, outcome, Stall.UNDELIVERED, [answer.item for answer in run.answers]):
        _nothing_ran(fold)
    else:
        outcome.findings.append(warnings.message_undelivered(cause, _subject(fold)))
    return outcome


def _failed(fold: Fold, code: str, message: str) -> Outcome:
    """The run ended with an error. The dialect says whether that proves that the agent ran nothing."""
    cause = (message or "the agent gave no reason") + (f" ({code[:100]})" if code else "")
    outcome = Outcome(Result.FAILED, fold.recorder.dialect, cause)
    run = fold.run
    at_once = fold.reader.readable_events <= 1 + fold.end.started
    began = fold.recorder.saw_a_result or any(call.has(Sign.PERMIT) for call in fold.recorder.answered)
    if began:
        observed = None
    else:
        observed = outcome.dialect.refusal(code, message, at_once=at_once)
    if observed is None or not (run.resumes or observed == Stall.HELD):
        known_error = outcome.dialect.known_errors.get(code, "")
        outcome.findings.append(warnings.run_failed(cause, _subject(fold), fold.end.sequence, known_error))
        return outcome
    _nothing_ran(fold)
    if observed == Stall.HELD:
        pending = _last_batch_without_result(fold)
    else:
        pending = None
    if observed == Stall.FORGOTTEN:
        _confirm_release(fold)
        delivered = (call for call in fold.recorder.answered if call.decision and not call.refused)
        if any(call.status == CallStatus.UNCONFIRMED for call in delivered):
            observed = Stall.SPENT
            pending = []
    elif run.kind in (RunKind.RELEASE, RunKind.RESEND_REMAINING):  # Any error here refuses a recovery's answers.
        observed = Stall.INVALID
    _stall(fold, outcome, observed, pending)
    return outcome


def _last_batch_without_result(fold: Fold) -> list[Item]:
    """A hosted call that ran is among them, because no result came under the id that the agent asked about."""
    items = fold.run.last_turn_items
    last = max((item.batch_number for item in items), default=0)
    return [
        item
        for item in items
        if item.batch_number == last and not ((call := _call(fold, item)) and call.ran and not call.aliases)
    ]


def _cut(fold: Fold, cause: str) -> Outcome:
    outcome = Outcome(Result.CUT, fold.recorder.dialect, cause)
    fold.end.sequence = fold.ref.sequence
    if not _stall(fold, outcome, Stall.UNKNOWN):
        outcome.findings.append(warnings.run_failed(cause, _subject(fold), fold.end.sequence))
    return outcome


def _outcome_type(outcome: Any) -> str | None:
    """Give the outcome's type, or None if it cannot be read. Before 1.0, an outcome was a bare word."""
    if outcome is None:
        return "success"
    if outcome in ("success", "interrupt", "cancelled"):
        return str(outcome)
    if isinstance(kind := as_dict(outcome).get("type"), str):
        return kind
    return None


def _finished(fold: Fold, now: datetime) -> Outcome:
    ended_as = _outcome_type(fold.pause.finished.get("outcome"))
    if ended_as == "cancelled" and not fold.pause.interrupts:  # It was stopped on purpose, so it waits for nothing.
        return Outcome(Result.CANCELLED, fold.recorder.dialect)
    asked = interrupts.read(fold)
    outcome = Outcome(Result.FINISHED, asked.dialect if asked.items else fold.recorder.dialect)
    if ended_as == "interrupt" and not asked.items:
        return _failed(fold, "", "the agent paused without saying what for")
    if ended_as is None and not asked.items:
        return _failed(fold, "", "the agent ended it with an outcome that cannot be read")
    # The protocol has a client finish such a run, so that later versions can add outcomes.
    if ended_as not in ("success", "cancelled") and not asked.items:
        outcome.findings.append(warnings.outcome_unknown(_subject(fold), fold.end.sequence))
    hold = outcome.dialect.hold(_aftermath(fold, asked))
    if hold and hold.progress and fold.run.releases:  # The same release goes on, so people need no warning.
        outcome.stall = hold.stall
        outcome.pending = hold.items
        return outcome
    if hold and hold.stall != Stall.WOULD_RERUN:
        if hold.stall == Stall.FORGOTTEN:
            outcome.error = "it went on as if the thread were new"
            _nothing_ran(fold)
        elif hold.stall == Stall.REISSUED and fold.run.releases:
            outcome.error = "it asked again after every call was rejected"
        if _stall(fold, outcome, hold.stall, hold.items) or fold.run.resumes:
            return outcome
    _confirm_release(fold)
    if asked.items:
        asked.open(now)
        fold.recorder.rule_out_refused(asked.dialect)
        outcome.result = Result.PAUSED
        outcome.items = asked.items
        if missing := sum(not item.listed for item in asked.items):
            outcome.findings.append(
                warnings.interrupts_missing(missing, asked.dialect, _subject(fold), fold.end.sequence)
            )
        if fold.run.resumes and any(item.call_number is None for item in asked.repeats):
            outcome.findings.append(warnings.question_reissued(_subject(fold), fold.end.sequence))
    if hold:
        _stall(fold, outcome, hold.stall, [])
    return outcome


def _aftermath(fold: Fold, asked: interrupts.Interrupts) -> Aftermath:
    answers = fold.run.answers
    return Aftermath(
        answers=answers,
        unanswered=[each for each in answers if not ((call := _call(fold, each.item)) and call.answered)],
        reissued=list(asked.repeats.values()),
        fresh=[item for item in asked.items if item not in asked.repeats],
        call=lambda item: _call(fold, item),
        decided=fold.run.last_turn_items,
        history_lost=fold.history_lost,
    )


class _Fate(NamedTuple):
    """What becomes of a call that its run has left open."""

    waits: bool  # Something holds it up. Otherwise it is in doubt.
    is_missed: bool = False  # The agent owed a word on it, which calls for a warning.


def _fate_of(call: Call, fold: Fold, outcome: Outcome, asked: set[int | None], paused_runs: set[int]) -> _Fate:
    """Look the call up in a table, whose first row that applies gives its fate."""
    run = fold.run
    dialect = outcome.dialect
    is_of_this_run = call.run_number == run.number
    is_beside_an_item = call.run_number in paused_runs
    is_for_the_client = call.name in run.client_tools
    client_may_answer = run.resumes or (is_of_this_run and fold.end.finished)
    agent_still_waits = outcome.stall is not None and outcome.stall not in stalls.MAY_NOT_WAIT
    is_known_to_be_dropped = dialect.drops_siblings and run.resumes and not is_of_this_run
    table = (
        (call.number in asked, _Fate(waits=True)),
        (bool(call.decision), _Fate(waits=is_beside_an_item and not dialect.reports_late)),
        (call.number in fold.replays.left_open, _Fate(waits=False)),
        (None in asked, _Fate(waits=True)),  # An item that names no call may be about any.
        (agent_still_waits, _Fate(waits=True)),
        (is_beside_an_item, _Fate(waits=True)),
        (is_of_this_run and bool(asked), _Fate(waits=True)),
        (is_for_the_client, _Fate(waits=bool(client_may_answer))),
        (is_known_to_be_dropped and not call.has(Sign.COVERED), _Fate(waits=False)),
    )
    return next((fate for applies, fate in table if applies), _Fate(waits=False, is_missed=True))


def _settle_open_calls(fold: Fold, outcome: Outcome) -> None:
    """Leave no call `running`. Each is `waiting` if something holds it up, and otherwise `unconfirmed`."""
    asked = {item.call_number for item in outcome.items}
    paused_runs = {call.run_number for call in fold.conversation.by_numbers(asked)}
    # A run that failed or stalled has a warning of its own, which covers the calls that it left open.
    ended_well = outcome.result in (Result.FINISHED, Result.PAUSED, Result.CANCELLED) and not outcome.stall
    for call in fold.conversation.in_flight():
        fate = _fate_of(call, fold, outcome, asked, paused_runs)
        if guarded_calls.has_not_run(fold, call):
            is_asked = call.number in asked
            guarded_calls.settle_without_permit(fold, call, asked=is_asked, waits=fate.waits, paused=bool(asked))
        elif fate.waits:
            status.move(call, News.HELD_UP)
        else:
            status.move(call, News.SILENCE)
        if ended_well and fate.is_missed:
            call.note(Sign.UNANSWERED, EventRef(fold.run.number, fold.end.sequence))


def _restall_by_the_guard(fold: Fold, outcome: Outcome) -> None:
    """Where the guard says what ran, a cut stream is no reason for doubt, and a dropped call can be asked for again."""
    if outcome.items or outcome.stall not in (None, Stall.UNKNOWN):
        return
    if outcome.stall and not fold.run.releases and guarded_calls.leave_no_doubt(fold):
        outcome.stall = None
        outcome.pending = ()
        outcome.findings = [guard_warnings.cut_without_doubt(outcome.error, _subject(fold), fold.end.sequence)]
    if dropped := guarded_calls.dropped(fold):
        _stall(fold, outcome, Stall.DROPPED, dropped)


def _add_findings(fold: Fold, outcome: Outcome) -> None:
    calls = fold.conversation.calls.values()
    subject = _subject(fold)
    symptom = outcome.stall or (SOME_RESULTS if fold.recorder.saw_a_result else "")
    fault = outcome.dialect.known_faults.get(symptom, "")
    # Until the model makes new calls, such an agent is not late with the results of those that it has asked about.
    announced = any(call.run_number == fold.run.number and call.has(Sign.ANNOUNCED) for call in calls)
    results_to_come = outcome.dialect.reports_late and outcome.items and not announced
    known_faults = dict(outcome.dialect.known_faults)
    if fault:
        known_faults[Code.APPROVAL_UNCONFIRMED] = fault
    for call in calls:
        for finding in call_warnings.about_call(call, known_faults, fold.end.sequence):
            if results_to_come and finding.code == Code.APPROVAL_UNCONFIRMED:
                outcome.premature.append(finding)
            else:
                outcome.findings.append(finding)
        outcome.findings += call_warnings.without_permit(call, fold.run.number, fault)
    if omitted := [call for call in calls if any(e["run"] == fold.run.number for e in call.signs(Sign.OMITTED))]:
        outcome.findings.append(warnings.snapshot_incomplete(omitted, subject))
    if fold.reader.translation:
        _add_findings_of_translation(fold.reader.translation, outcome, subject, fold.end.sequence)
    if fold.reader.violations and fold.reader.readable_events:
        outcome.findings.append(warnings.protocol_violations(fold.reader.violations, subject))


def _add_findings_of_translation(translation: Translation, outcome: Outcome, subject: str, ended_at: int) -> None:
    if translation.unknown_kinds:
        outcome.findings.append(warnings.items_unknown(translation.unknown_kinds, subject, ended_at))
    if translation.consents:  # This says better why the run has failed.
        outcome.findings = [each for each in outcome.findings if each.code != Code.RUN_FAILED]
        outcome.findings.append(warnings.consent_needed(about_consent(translation.consents[0]), subject, ended_at))
