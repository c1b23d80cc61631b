"""The warnings that a call's evidence supports, in plain words. This module has no Django and no I/O."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from approvals.core.calls import GUARD_PREFIX, Call, CallStatus, Sign, sources_disagree
from approvals.core.findings import CHECK, Code, Finding
from approvals.core.values import Json, readable
from approvals.core.votes import Action

# This begins the paragraph about a result that the guard contradicts.
DISPUTED = "Yet the agent reported"

_CHECK_AGAIN = f"{CHECK} again, to see whether the call ran once, twice or not at all."


@dataclass(frozen=True)
class _Warning:
    code: Code
    applies: Callable[[Call], bool]
    happened: str  # `{name}` stands for the call, and `{earlier}` for the number of the one that it repeats.
    advice: str
    signs: tuple[Sign, ...] = ()  # The events behind these are cited.
    suffix: str = ""  # It tells two warnings of one code apart.


def _ran_though_checked(call: Call) -> bool:
    last_word = call.signs(Sign.CONFIRMED, Sign.SENT_AGAIN)[-1:]
    return call.ran and any(entry.get("ran") is False for entry in last_word)


def _ran_though_voided(call: Call) -> bool:
    is_recorded_as_run = bool(call.receipt) or call.status == CallStatus.EXECUTED
    return call.has(Sign.PERMIT_VOIDED) and is_recorded_as_run and not _ran_though_checked(call)


def _is_in_doubt(call: Call) -> bool:
    return call.status == CallStatus.UNCONFIRMED


def _is_explained(call: Call) -> bool:
    """`without_permit` speaks of a call that took no permit, and one that a reviewer has checked needs no word."""
    return call.has(Sign.NO_PERMIT) or bool(call.confirmation)


def _was_answered_in_vain(call: Call) -> bool:
    has_no_result = call.status in (CallStatus.UNCONFIRMED, CallStatus.NOT_RUN)
    return call.decision == Action.RESPOND and has_no_result and not _is_explained(call)


def _was_taken_for_rejected(call: Call) -> bool:
    is_expected = call.has(Sign.RELEASED) or _is_explained(call)
    return call.approved and call.status == CallStatus.NOT_RUN and call.has(Sign.REFUSAL) and not is_expected


def _is_garbled(call: Call) -> bool:
    has_a_better_source = "interrupt" in call.argument_sources or "snapshot" in call.argument_sources
    return call.has(Sign.ASKED) and call.has(Sign.GARBLED) and not has_a_better_source


_WARNINGS = (
    _Warning(
        Code.CONFIRMATION_CONTRADICTED,
        _ran_though_checked,
        "A reviewer recorded that {name} did not run, but it has since been reported as having run.",
        _CHECK_AGAIN,
        (Sign.RESULT,),
    ),
    _Warning(
        Code.CONFIRMATION_CONTRADICTED,
        _ran_though_voided,
        "The guard said that it never started {name}, but the call is recorded as having run.",
        _CHECK_AGAIN,
        (Sign.RESULT,),
    ),
    _Warning(
        Code.APPROVAL_UNCONFIRMED,
        lambda call: _is_in_doubt(call) and call.has(Sign.PERMIT),
        "{name} was approved and got its permit to start, but the tool has not said how it ended.",
        f"Its word may still come, which settles this. If it does not, {CHECK.lower()} before you ask again.",
    ),
    _Warning(
        Code.APPROVAL_UNCONFIRMED,
        lambda call: _is_in_doubt(call) and call.approved and not call.has(Sign.PERMIT),
        "{name} was approved, but the run ended with no word on it. It may or may not have run.",
        f"Take the batch's recovery if it offers one. Otherwise, {CHECK.lower()} before you ask again.",
    ),
    _Warning(
        Code.APPROVAL_UNCONFIRMED,
        _was_answered_in_vain,
        "The question about {name} was answered, but the agent reported no result. It may not have run.",
        f"{CHECK} before you ask again.",
        (Sign.REFUSAL,),
    ),
    _Warning(
        Code.CALL_UNANSWERED,
        lambda call: _is_in_doubt(call) and call.has(Sign.UNANSWERED) and not call.has(Sign.RESULT),
        "The run ended with no result for {name}. It may or may not have run, and the agent may be waiting for "
        "approval in a way that the console does not know.",
        f"{CHECK}. If the tool needs approval, have the agent ask for it with an AG-UI interrupt.",
        (Sign.ANNOUNCED, Sign.REFUSAL),
    ),
    _Warning(
        Code.APPROVAL_UNCONFIRMED,
        _was_taken_for_rejected,
        "{name} was approved, but the agent reports it as rejected. It did not run.",
        "Check the agent's dialect and answer templates, then ask for the call again.",
        (Sign.REFUSAL,),
        "-refused",
    ),
    _Warning(
        Code.TOOL_FAILED,
        lambda call: call.approved and call.status == CallStatus.FAILED,
        "{name} was approved, and ended with an error. It may have had effects before it failed.",
        f"{CHECK} before you try again.",
        (Sign.ERROR,),
    ),
    _Warning(
        Code.RESULT_AFTER_REJECTION,
        lambda call: _is_in_doubt(call) and bool(call.refusal) and call.has(Sign.RESULT, Sign.RESULT_UNDER_NEW_ID),
        "{name} was not approved, yet the agent reported output that is no refusal. It may have run.",
        f"{CHECK}. If this is only how the agent words a refusal, set its `refusal_pattern`.",
        (Sign.RESULT, Sign.RESULT_UNDER_NEW_ID),
    ),
    _Warning(
        Code.RAN_BEFORE_DECISION,
        lambda call: call.has(Sign.ASKED_TOO_LATE),
        "The agent asked for approval of {name} after reporting its result. A rejection cannot undo it.",
        "Approving may run it again. Fix the agent so that it pauses before the tool runs.",
        (Sign.RESULT, Sign.ERROR, Sign.ASKED),
    ),
    _Warning(
        Code.ARGUMENTS_DIFFER,
        lambda call: call.has(Sign.ASKED) and sources_disagree(call.argument_sources),
        "The agent described {name} with different arguments in different places, so what it will run is unsure.",
        "Compare the sources on the item, and reject it unless each of them is acceptable.",
        (Sign.ANNOUNCED, Sign.ASKED),
    ),
    _Warning(
        Code.ARGUMENTS_DIFFER,
        _is_garbled,
        "A piece of the arguments of {name} could not be read, or may belong to another call.",
        "What is shown may not be what will run. Reject it, and have the agent propose it again.",
        (Sign.GARBLED,),
        "-garbled",
    ),
    _Warning(
        Code.ARGUMENTS_DIFFER,
        lambda call: call.has(Sign.ASKED) and call.has(Sign.CHANGED),
        "The agent's account of {name} is not the one it asked about. Something unapproved may have run.",
        f"{CHECK}.",
        (Sign.CHANGED,),
        "-changed",
    ),
    _Warning(
        Code.INTERRUPT_REISSUED,
        lambda call: call.has(Sign.ASKED_AGAIN),
        "The agent asked again about call {earlier}, which was already decided. It is now {name}.",
        "The earlier decision does not carry over. See how that call ended before you approve this one.",
        (Sign.ASKED_AGAIN,),
    ),
)
# This one is raised again for each run that reports another result.
_RAN_TWICE = _Warning(
    Code.POSSIBLY_RAN_TWICE,
    lambda call: call.has(Sign.RESULT_AGAIN),
    "The agent reported another result for {name}, which had finished. It may have run twice.",
    f"{CHECK} for a duplicate.",
    (Sign.RESULT, Sign.RESULT_AGAIN),
)


def label(call: Call) -> str:
    return f"{call.name[:100] or 'an unnamed tool'} (call {call.number})"


def unconfirmed_keys(call_number: int) -> list[str]:
    """List the keys of the findings about a call that later evidence resolves."""
    codes = (Code.APPROVAL_UNCONFIRMED, Code.CALL_UNANSWERED, Code.CALL_NOT_RUN)
    return [f"{code}:call-{call_number}" for code in codes]


def about_call(call: Call, known_faults: Mapping[str, str], ended_at: int = 0) -> Iterator[Finding]:
    """Give every warning that the call's evidence supports now.

    `known_faults` has a last paragraph for some codes. `ended_at` is the event to cite where no other shows the fault.
    """

    def finding(warning: _Warning, suffix: str) -> Finding:
        happened = warning.happened.format(name=label(call), earlier=call.earlier)
        paragraphs = [happened, warning.advice, known_faults.get(warning.code, "")]
        sequences = [entry["sequence"] for entry in call.signs(*warning.signs) if entry["sequence"]]
        return Finding(warning.code, f"call-{call.number}{suffix}", paragraphs, sequences or [ended_at], call.number)

    for warning in _WARNINGS:
        if warning.applies(call):
            yield finding(warning, warning.suffix)
    for entry in call.signs(Sign.RESULT_AGAIN):
        yield finding(_RAN_TWICE, f"-{entry['run']}")


def without_permit(call: Call, run_number: int | None = None, fault: str = "") -> Iterator[Finding]:
    """Warn of a guarded call that this run, or with no number any run, has shown not to have run."""
    ended = [entry for entry in call.signs(Sign.NO_PERMIT) if run_number in (None, entry["run"])]
    if not ended or call.in_flight or call.ran or call.refusal or call.has(Sign.RELEASED):
        return
    reports = call.signs(Sign.RESULT, Sign.ERROR, Sign.REFUSAL)
    if not (call.action or reports or call.has(Sign.UNANSWERED)):
        return  # The run broke off, and has a warning of its own.

    if not call.approved:
        happened = f"{label(call)} did not run: its tool is guarded, and nobody approved it."
        advice = ["Have the agent ask for approval before it calls this tool."]
    else:
        happened = f"{label(call)} was approved, but did not run: the tool never started"
        if call.has(Sign.PERMIT_VOIDED):
            happened += ", because the guard had stopped waiting for the console"
        happened += "."
        advice = ["If it is still wanted, it must be asked for again.", fault]
    paragraphs = [happened, *map(_agents_word, reports[-1:]), *advice]
    sequences = [entry["sequence"] for entry in (*reports, *ended)]
    yield Finding(Code.CALL_NOT_RUN, f"call-{call.number}", paragraphs, sequences, call.number, stalls=call.approved)


def _agents_word(report: Json) -> str:
    if GUARD_PREFIX in report["text"]:
        return f"The guard stopped it: {readable(report['text'].partition(GUARD_PREFIX)[2])}"
    if report["kind"] != Sign.RESULT:
        return f"The agent reported {readable(report['text'])}."
    return (
        f"{DISPUTED} {readable(report['text'])}. If its author has put the guard on the wrong function, "
        f"the call did run. {CHECK} before you go on."
    )
