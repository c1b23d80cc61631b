"""Deciding what a report about a call proves: a result, a refusal, or nothing."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from approvals.calls import status
from approvals.calls.status import News, Proof
from approvals.core.calls import GUARD_PREFIX, MAY_HAVE_RUN, Call, CallStatus, EventRef, Sign, is_under
from approvals.core.values import Json, as_dict, canonical, content_text, digest, parsed, same
from approvals.core.verdicts import verdict_of
from approvals.core.votes import Action

from .. import dialects
from ..conversation import Conversation
from ..dialects import host_wordings
from ..dialects.base import Dialect, InnerResult
from ..history import NOTE_PREFIX, updated
from ..run import RunFacts
from .refusal_wordings import opens_as_refusal, sounds_refused

_EXCERPT = 500


@dataclass(frozen=True)
class Report:
    """A tool message, from an event or a snapshot."""

    call_id: str
    content: Any
    ref: EventRef
    fields: Json = field(default_factory=dict)  # These are its id, `error` and opaque fields.
    marked: bool = False  # The framework has flagged it as an error, in its own way.

    @property
    def text(self) -> str:
        return content_text(self.content)

    @property
    def is_error(self) -> bool:
        return self.marked or "error" in self.fields


@dataclass
class Restatement:
    """How a run described a call that had already been asked about. If it asks again, this is what it asks for."""

    call_id: str
    name: str
    sources: dict[str, str] = field(default_factory=dict)


class EvidenceRecorder:
    """Applies one run's reports to the calls of its thread."""

    def __init__(self, conversation: Conversation, run: RunFacts) -> None:
        self.conversation = conversation
        self.run = run
        self.dialect = dialects.named(run.settings.dialect or run.dialect)
        self.answered = conversation.by_numbers(answer.item.call_number for answer in run.answers)
        self._refused = [call for call in dict.fromkeys(self.answered + conversation.in_flight()) if call.refusal]
        self._approved = [call for call in conversation.calls.values() if call.approved]
        self.saw_a_result = False
        self.guarded_tools: frozenset[str] = frozenset()  # These are those that the run's response named.
        self.restated: dict[int, Restatement] = {}  # These are by call number.
        self._streamed_as: dict[int, str] = {}
        self._results_of_this_run: dict[int, set[str]] = defaultdict(set)  # These are by call number.

    def record(self, call: Call, report: Report) -> None:
        """Add a report to the call's evidence, and change the call's status if the report proves anything."""
        inner = self.dialect.inner_results(report.text)
        if inner is not None:
            self._record_inner_results(inner, report)
        if inner is None or self.dialect.delegates(call.name):
            self._record(call, report)

    def _record_inner_results(self, results: list[InnerResult], report: Report) -> None:
        """Match what a delegation says of a sub-agent's calls to those that were asked about, by tool and arguments."""
        asked = self.conversation.by_numbers(item.call_number for item in self.run.last_turn_items)
        unmatched = defaultdict(list)
        for call in asked:
            if is_under(call.call_id, report.call_id):
                unmatched[call.name, canonical(call.arguments)].append(call)
        for result in results:
            if alike := unmatched.get((result.tool, canonical(result.arguments))):
                # Of two equal calls, a refusal belongs to the refused one and any other result to the approved one.
                refused = self.dialect.meaning(result.text) == Sign.REFUSAL
                alike.remove(call := next((each for each in alike if each.refused == refused), alike[0]))
                self._record(call, Report(call.call_id, result.text, report.ref))

    def _record(self, call: Call, report: Report) -> None:
        sign = self._meaning(call, report)
        if sign == Sign.PLACEHOLDER:
            if not (call.answered or call.receipt or report.text.startswith(NOTE_PREFIX)):
                self._note(call, sign, report)
        elif call.refusal and not call.ran and not call.has(Sign.NO_PERMIT):
            self._after_refusal(call, report, sign)
        elif self.is_guarded(call) or (report.ref.source == "snapshot" and call.has(Sign.NO_PERMIT)):
            self._keep_as_no_proof(call, report, sign)
        elif sign == Sign.REFUSAL:
            self._treated_as_refused(call, report)
        elif not call.ran and self._denies_running(call, report, sign):
            self._refusal_without_a_no(call, report)
        elif not call.ran and not call.has(Sign.RESULT):
            self._first_result(call, report, failed=report.is_error or sign == Sign.ERROR)
        else:
            self._further_result(call, report, failed=report.is_error or sign == Sign.ERROR)

    def restate(self, call: Call, call_id: str, name: str, text: str, ref: EventRef) -> None:
        """Compare a call that was asked about with how the stream or a snapshot now has it."""
        restatement = self.restated.setdefault(call.number, Restatement(call_id, call.name))
        streamed = ref.source != "snapshot"
        if streamed:
            restatement.call_id = call_id
        if name not in ("", call.name):
            restatement.name = name
            call.note(Sign.CHANGED, ref, f"{name} {text}")
        if not text.strip():
            return
        restatement.sources["stream" if streamed else "snapshot"] = text
        # After an edit, a snapshot may keep the old arguments. A stream that announces them is about to run them.
        if streamed:
            unchanged = same(parsed(text), call.arguments)
        else:
            unchanged = call.fits(text)
        if not (unchanged or call.refused or call.arguments is None):
            call.note(Sign.CHANGED, ref, text)

    def match_under_new_id(self, call_id: str, name: str, arguments: Any) -> Call | None:
        """Give the approved call, if any, that a hosted runtime is now running under this new id."""
        known = self.conversation.latest(call_id)
        if known and (known.call_id == call_id or known in self.answered):  # Only an old alias is free for reuse.
            return None
        for call in self.unreported(name):
            if not call.aliases and same(call.arguments, arguments):
                self.conversation.add_alias(call, call_id)
                return call
        return None

    def unreported(self, name: str) -> list[Call]:
        """Give the calls of this tool that the run delivers approvals for, and that have no result yet."""
        return [call for call in self.answered if call.approved and call.name == name and call.result is None]

    def is_guarded(self, call: Call) -> bool:
        """A call that is known only from a snapshot may be from before the guard, or from before a restore."""
        seen_happening = call.has(Sign.ASKED) or any(each["source"] == "event" for each in call.signs(Sign.ANNOUNCED))
        return call.name in self.guarded_tools and seen_happening

    def close(self) -> None:
        """Doubt the refused calls that have a result. Until the run ends, an event may still mark it as an error."""
        for call in self.conversation.calls.values():
            if (
                call.refusal
                and call.name in self.guarded_tools
                and call.status != CallStatus.UNCONFIRMED
                and not call.ran
            ):
                self._refused_and_guarded(call)
            elif call.refusal and (call.result is not None or call.has(Sign.RESULT_UNDER_NEW_ID)):
                status.move(call, News.CONTRADICTION)
            elif call.has(Sign.REFUSAL):  # A call that has no item of its own is known to be refused only now.
                status.show_refusal(call)

    def rule_out_refused(self, recognised: Dialect) -> None:
        """Rule out the calls that the framework itself turned away, before this run's pause showed which one it is."""
        if recognised is dialects.STANDARD:
            return
        for call in self.conversation.in_flight():
            if call.run_number != self.run.number or call.has(Sign.ASKED) or call.result is not None:
                continue
            if any(recognised.meaning(entry["text"]) == Sign.REFUSAL for entry in call.signs(Sign.REFUSAL)):
                status.rule_out(call, Proof.FRAMEWORK_SAYS_SO)

    def _refused_and_guarded(self, call: Call) -> None:
        """It can have had no permit, so it did not run, whatever the agent reported."""
        if call.result is not None:
            call.result = None
            call.note(Sign.NO_PERMIT, EventRef(self.run.number, source="guard"))
        if call.has(Sign.REFUSAL, Sign.NO_PERMIT):
            status.show_refusal(call)

    def _keep_as_no_proof(self, call: Call, report: Report, sign: Sign | None) -> None:
        """Only the guard can say whether this call ran. The agent's word on it is kept for its history."""
        if report.content == call.result:
            call.result_fields = updated(call.result_fields, report.fields)
            if report.is_error:
                self._note(call, Sign.ERROR, report)
        elif self._supersedes(call, report) and GUARD_PREFIX not in report.text:
            self._replace_result(call, report)
        elif call.answered or not (call.in_flight or call.has(Sign.PERMIT)):
            return
        elif sign == Sign.REFUSAL:
            self._note(call, sign, report)
        else:
            self._keep(call, report, Sign.ERROR if report.is_error or sign else Sign.RESULT)

    def _meaning(self, call: Call, report: Report) -> Sign | None:
        if report.text.startswith(NOTE_PREFIX) or (call.action and self.dialect.echoes and _is_echo(call, report.text)):
            return Sign.PLACEHOLDER
        if self._hands_back_the_receipt(call, report):
            return Sign.PLACEHOLDER
        if GUARD_PREFIX in report.text:
            return Sign.ERROR
        sign = self.dialect.metadata_meaning(as_dict(report.fields, "metadata")) or self.dialect.meaning(report.text)
        if sign is None and host_wordings.is_stand_in(report.text):
            return Sign.PLACEHOLDER
        return sign

    def _hands_back_the_receipt(self, call: Call, report: Report) -> bool:
        """A receipt's result stands in the history of later runs where the agent gave none. That is no report."""
        if not call.receipt or report.text != call.receipt["result"] or report.content == call.result:
            return False
        ran_in = call.signs(Sign.RECEIPT)[0]["run"]
        return ran_in < self.run.number and (report.ref.source == "snapshot" or not self.run.resumes)

    def _denies_running(self, call: Call, report: Report, sign: Sign | None) -> bool:
        """An approved call's own output may speak of a refusal, so only a host's words count against that."""
        if sign is None and not report.is_error and host_wordings.opens_as_not_run(report.text):
            return True
        return not call.approved and (self._sounds_refused(call, report) or opens_as_refusal(report.text))

    def _sounds_refused(self, call: Call, report: Report) -> bool:
        pattern = self.run.settings.refusal_pattern
        return sounds_refused(call, report.text, pattern) or host_wordings.is_block(report.text)

    def _refusal_without_a_no(self, call: Call, report: Report) -> None:
        """No reviewer refused the call, so these may be the tool's own words. They are kept as its result."""
        call.result = report.content
        call.result_fields = report.fields
        self._note(call, Sign.REFUSAL, report)
        status.move(call, News.CONTRADICTION)
        if call.has(Sign.COVERED) and report.ref.source != "client":  # The agent may have misread someone's yes.
            call.note(Sign.UNANSWERED, report.ref)

    def _after_refusal(self, call: Call, report: Report, sign: Sign | None) -> None:
        excerpt = report.text[:_EXCERPT]
        excused = any(entry["text"] == excerpt for entry in call.signs(Sign.REFUSAL))
        if sign or excused or report.is_error or self._sounds_refused(call, report):
            if call.result == report.content and call.status != CallStatus.UNCONFIRMED:
                call.result = None
                call.evidence = [entry for entry in call.evidence if entry["kind"] != Sign.RESULT]
            self._note(call, Sign.REFUSAL, report)
            if call.result is None:
                call.result_fields = report.fields
        elif call.result is None:
            self._keep(call, report, Sign.RESULT)
        elif self._supersedes(call, report):
            self._replace_result(call, report)

    def _treated_as_refused(self, call: Call, report: Report) -> None:
        """The framework's own wording says that the call was refused, though no reviewer refused it."""
        # To a late "no", an agent may say "rejected" of a call that it has already run.
        if call.result is None and not any(entry["text"] == MAY_HAVE_RUN for entry in call.signs(Sign.RELEASED)):
            self._note(call, Sign.REFUSAL, report)
            call.result_fields = report.fields
            if self.dialect is not dialects.STANDARD:  # With an unknown framework, the tool itself may say so.
                status.rule_out(call, Proof.FRAMEWORK_SAYS_SO)

    def _first_result(self, call: Call, report: Report, *, failed: bool) -> None:
        if failed:
            self._keep(call, report, Sign.ERROR)
            status.move(call, News.ERROR)
            return
        self._keep(call, report, Sign.RESULT)
        status.move(call, News.RESULT)
        if call.decision or call.run_number != self.run.number:
            return
        for refused in self._refused:
            same_call = (call.call_id, call.name) == (refused.call_id, refused.name) and not refused.answered
            if not refused.ran and (same_call or call.repeats(refused)):
                self._note(refused, Sign.RESULT_UNDER_NEW_ID, report)
        for earlier in self._approved:
            if earlier.ran and call.call_id in (earlier.call_id, *earlier.aliases) and call.repeats(earlier):
                self._note(call, Sign.RESULT_AGAIN, report)

    def _further_result(self, call: Call, report: Report, *, failed: bool) -> None:
        if self._supersedes(call, report):
            self._replace_result(call, report)
            if failed:
                self._note(call, Sign.ERROR, report)
                status.move(call, News.ERROR)
            return
        if report.is_error:
            self._note(call, Sign.ERROR, report)
            status.move(call, News.ERROR)
        if report.ref.source == "snapshot":
            if report.content == call.result:
                self._note(call, Sign.ERROR if call.status == CallStatus.FAILED else Sign.RESULT, report)
            call.result_fields = updated(call.result_fields, report.fields)
        elif self._streamed_as.get(call.number) == report.call_id or self._first_seen_in_this_runs_snapshot(call):
            call.result_fields = updated(call.result_fields, report.fields)
        elif not (self.run.resends or _echoes_the_client(call, report)):
            self._note(call, Sign.RESULT_AGAIN, report)

    def _supersedes(self, call: Call, report: Report) -> bool:
        """Say whether the report follows another of this run for the same call, as an outcome follows progress."""
        earlier = self._results_of_this_run.get(call.number)
        if not earlier or call.result is None or report.content == call.result:
            return False
        if report.ref.source == "snapshot":  # It may repeat an earlier result, or only encode it differently.
            return _as_read(report) not in earlier
        return self._streamed_as.get(call.number, report.call_id) == report.call_id

    def _replace_result(self, call: Call, report: Report) -> None:
        call.keep_earlier_result(report.ref, content_text(call.result)[:_EXCERPT])
        self._keep(call, report, Sign.ERROR if report.is_error else Sign.RESULT)

    def _first_seen_in_this_runs_snapshot(self, call: Call) -> bool:
        seen = call.signs(Sign.RESULT, Sign.ERROR)
        return call.number not in self._streamed_as and bool(seen) and seen[0]["run"] == self.run.number

    def _keep(self, call: Call, report: Report, sign: Sign) -> None:
        self.saw_a_result = True
        self._results_of_this_run[call.number].add(_as_read(report))
        if report.ref.source == "event":
            self._streamed_as[call.number] = report.call_id
        call.result = report.content
        call.result_fields = report.fields
        self._note(call, sign, report)

    def _note(self, call: Call, sign: Sign, report: Report) -> None:
        call.note(sign, report.ref, (report.text or report.fields.get("error", ""))[:_EXCERPT])


def _as_read(report: Report) -> str:
    """Give a short key that is the same however often the result's text was encoded as JSON."""
    value = parsed(report.text)
    return digest(parsed(value) if isinstance(value, str) else value)


def _echoes_the_client(call: Call, report: Report) -> bool:
    from_client = any(entry["source"] == "client" for entry in call.signs(Sign.RESULT, Sign.ERROR))
    return from_client and report.content == call.result


def _is_echo(call: Call, text: str) -> bool:
    """Say whether a tool message is the answer that the console sent, handed back."""
    # A tool that asks a question may well return the answer, but a yes alone does not say that it went on to run.
    sent = [each for each in call.sent_payloads if call.action != Action.RESPOND or verdict_of(each)]
    if call.approved or call.refused:
        sent.append({"approved": call.approved})
    echo = dialects.STANDARD.echoed(parsed(text))
    return any(same(echo, dialects.STANDARD.echoed(each)) for each in sent)
