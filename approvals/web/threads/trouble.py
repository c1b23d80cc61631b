"""A thread's current trouble: what happened, whether each call ran, and the one thing to do next."""

from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Q
from django.urls import reverse

from approvals.access import Actor, may_read_raw
from approvals.agui.runs import recoveries, turns
from approvals.core.calls import CallStatus
from approvals.core.findings import Code
from approvals.core.runs import RunKind, Stall
from approvals.models import (
    Batch,
    BatchStatus,
    Finding,
    Item,
    Thread,
    ThreadStatus,
    ToolCall,
    request_fields,
    without_retried,
)
from approvals.presenting.presenter import Presenter

from ..display import labels
from . import trouble_words as words
from .trouble_words import Account, Button

_MOST_WARNINGS = 500
_MOST_CALLS = 30
_MOST_SENTENCES = 8
_IN_VIEW = 5  # Any more calls are folded, so that the button stays in view.


@dataclass(frozen=True)
class Step:
    name: str
    button: Button
    url: str
    fields: dict[str, object] = field(default_factory=dict)
    caution: str = ""  # A step that has one asks first.


@dataclass(frozen=True)
class CallInTrouble:
    call: ToolCall
    is_still_to_run: bool  # The agent has said that it is waiting to be told about it.

    @property
    def whether_it_ran(self) -> tuple[str, str, str]:
        if self.is_still_to_run:
            return words.STILL_TO_RUN
        return words.WHETHER_IT_RAN[self.call.status]

    @property
    def is_in_doubt(self) -> bool:
        return self.call.status == CallStatus.UNCONFIRMED and not self.is_still_to_run


def giving_up(thread: Thread) -> Step:
    button = words.GIVE_UP
    if thread.agent.asks_for_itself:
        button = words.GIVE_UP_A_REQUEST
    return Step("give-up", button, reverse("web:abandon", args=[thread.pk]), {"run": thread.run_count}, words.GIVING_UP)


def erasing(thread: Thread) -> Step:
    button = words.ERASE
    if thread.agent.asks_for_itself:
        button = button._replace(label="Erase this request")
    return Step("erase", button, reverse("web:erase", args=[thread.pk]), {"run": thread.run_count}, words.ERASING)


class Trouble:
    def __init__(self, actor: Actor, thread: Thread) -> None:
        self.thread = thread
        self.may_review = actor.rights.reviews(thread.agent)
        self._may_ask = actor.rights.may_ask and not thread.erased_at
        batch = thread.current_batch
        self.stalled = None
        if batch and batch.status == BatchStatus.STALLED:
            self.stalled = batch
        warnings = thread.findings.open_warnings().select_related("run", "batch")
        warnings = warnings.defer(*request_fields("run"), "batch__held").order_by("-pk")
        self.warnings = Presenter().all_shown(warnings[:_MOST_WARNINGS])
        for warning in self.warnings:
            warning.message = warning.message_for(a_reviewer=actor.rights.reads(thread.agent))
        self.last_run = thread.runs.filter(number__lte=thread.run_count).order_by("number").last()
        self.offer = self.stalled and recoveries.offer(self.stalled)
        self.plan = None
        if self.stalled and self.offer:
            self.plan = recoveries.plan(self.stalled)
        self.can_retry = turns.can_retry(thread)
        self.shows_request = bool(self.plan) and actor.rights.reads(thread.agent) and may_read_raw(actor, thread)

    @classmethod
    def of(cls, actor: Actor, thread: Thread) -> "Trouble | None":
        """While the agent is working, what it reports next may still settle everything.

        In a request, each call ends by itself.
        """
        if thread.needs_attention and (thread.status != ThreadStatus.RUNNING or thread.agent.asks_for_itself):
            return cls(actor, thread)
        return None

    @property
    def message_to_send(self) -> str | None:
        if self.plan is None or self.plan.message is None:
            return None
        return str(Presenter().masks(self.thread.pk).said(self.plan.message))

    @property
    def times(self) -> int:
        """Say how often the latest failure has happened."""
        return max((each.times for each in self.warnings if each.run == self.last_run), default=1)

    @cached_property
    def calls(self) -> list[CallInTrouble]:
        """Give those that the warnings name, and those of the batches and runs that went wrong.

        A repeat stands for both.
        """
        thread = self.thread
        stalled = self.stalled
        runs = [each.run for each in self.warnings if each.run and not each.call_number]
        batches = {stalled and stalled.pk, *(each.run.batch_id for each in self.warnings if each.run)} - {None}
        items = Item.objects.filter(Q(batch__in=batches) | Q(pk__in=stalled.held if stalled else []))
        concerned = (
            Q(pk__in=items.values("tool_call"))
            | Q(number__in=[each.call_number for each in self.warnings if each.call_number])
            | Q(run_number__in=[run.number for run in runs], status=CallStatus.UNCONFIRMED)
        )
        calls = without_retried(thread.calls.all()).filter(concerned).defer("search_text").order_by("number")
        found = Presenter().all_shown(calls)
        is_waiting = bool(stalled and self.offer and stalled.stall in (Stall.REISSUED, Stall.PARTIAL))
        if self.plan and is_waiting:
            awaited = {item.call_number for item in self.plan.undone}
        else:
            awaited = set()
        return [CallInTrouble(call, call.number in awaited and call.status == CallStatus.UNCONFIRMED) for call in found]

    @property
    def listed(self) -> tuple[list[CallInTrouble], list[CallInTrouble], int]:
        """Give the calls in view, the folded ones, and how many more there are.

        Doubts come first if not all are in view.
        """
        if len(self.calls) <= _IN_VIEW:
            calls = self.calls
        else:
            calls = sorted(self.calls, key=lambda each: not each.is_in_doubt)
        return calls[:_IN_VIEW], calls[_IN_VIEW:_MOST_CALLS], max(len(calls) - _MOST_CALLS, 0)

    @property
    def _has_doubt(self) -> bool:
        return any(each.is_in_doubt for each in self.calls)

    @property
    def _can_be_recorded(self) -> bool:
        return self._has_doubt and not self.thread.erased_at

    @property
    def has_main_step(self) -> bool:
        """With a call in doubt and nothing to recover, the thing to do is to record whether it ran."""
        return not (self._can_be_recorded and self.steps and self.steps[0].name == "seen")

    @cached_property
    def _accounts(self) -> list[Account]:
        """Give the stall's, then those of the warnings that it does not explain, the latest first."""
        if not self.stalled:
            return [self._account_of(each) for each in self.warnings]
        explained = (Code.APPROVAL_UNCONFIRMED, Code.CALL_UNANSWERED, Code.NOT_DELIVERABLE, Code.DELIVERY_UNKNOWN)
        others = [each for each in self.warnings if each.code not in (*explained, Code.INTERRUPT_REISSUED)]
        # That a record may be wrong matters more than why the thread is stuck.
        first = [self._account_of(each) for each in others if each.code == Code.CONFIRMATION_CONTRADICTED]
        rest = [self._account_of(each) for each in others if each.code != Code.CONFIRMATION_CONTRADICTED]
        return [*first, self._account_of_stall(self.stalled.stall), *rest]

    def _account_of_stall(self, stall: str) -> Account:
        if self.last_run and self.last_run.stopped_by:
            return words.stopped(self.last_run, words.STALLS[stall])
        if self._has_close_failed:
            return words.STILL_HELD
        return words.STALLS[stall]

    def _account_of(self, warning: Finding) -> Account:
        if warning.run is None:
            return words.of_a_request(warning)
        if warning.run.stopped_by and warning.code in (Code.NOT_DELIVERABLE, Code.RUN_FAILED):
            return words.stopped(warning.run, words.WARNINGS[warning.code])
        if warning.code == Code.NOT_DELIVERABLE and self.can_retry:
            return words.MESSAGE_UNDELIVERED
        if warning.code in (Code.NOT_DELIVERABLE, Code.INTERRUPT_REISSUED) and self._was_closed(warning):
            return words.CLOSED
        if warning.code == Code.CALL_NOT_RUN:  # Its line in the list says so, but not what the agent claimed.
            return Account(words.NOT_RUN.title, "\n\n".join(words.for_reviewers(warning)[1:]))
        if account := words.WARNINGS.get(warning.code):
            if account == words.IN_DOUBT and not self._has_doubt:
                return words.NOT_RUN
            return account
        if warning.code == Code.INTERRUPT_REISSUED and warning.batch_id:
            return words.WARNINGS[Code.NOT_DELIVERABLE]
        return Account(labels.HEADINGS[warning.code], "\n\n".join(words.for_reviewers(warning)))

    def _was_closed(self, warning: Finding) -> bool:
        return warning.batch is not None and warning.batch.status == BatchStatus.CLOSED

    @property
    def title(self) -> str:
        if self._accounts:
            return self._accounts[0].title
        return words.IN_DOUBT.title

    @property
    def sentences(self) -> list[str]:
        said = list(dict.fromkeys(part for each in self._accounts for part in each.happened.split("\n\n") if part))
        sentences = said[:_MOST_SENTENCES]
        if len(said) > _MOST_SENTENCES:
            sentences.append("The rest is under “Technical details”.")
        if self.stalled and self.stalled.stall in words.RECOVERIES and not self.offer:
            sentences.append(words.NO_LONGER_SAFE)
        if self._can_be_recorded and self.may_review:
            sentences.append(words.CHECK_AND_RECORD)
        return sentences

    @property
    def details(self) -> list[tuple[Finding, list[str]]]:
        return without_repeats(self.warnings[:_MOST_CALLS])

    @property
    def _has_close_failed(self) -> bool:
        has_tried = self.last_run and self.last_run.kind == RunKind.CLOSE and not self.last_run.stopped_by
        return bool(has_tried and self.stalled and self.stalled.stall == Stall.HELD)

    @cached_property
    def steps(self) -> list[Step]:
        """Say what this person can do. The first is the main one."""
        thread = self.thread
        steps = []
        listed = {"findings": " ".join(str(each.pk) for each in self.warnings)}
        if self.stalled:
            if self.may_review:
                return self._steps_for(self.stalled)
            return []
        if self._may_ask and self.can_retry:
            steps.append(Step("retry", words.RETRY, reverse("web:retry", args=[thread.pk])))
        elif self._may_ask and thread.status == ThreadStatus.IDLE and (failed := self._failure_of_last_run):
            fields: dict[str, object] = {"message": "Continue.", "findings": failed.pk}
            steps.append(Step("continue", words.CONTINUE, reverse("web:send-message", args=[thread.pk]), fields))
        if self.may_review:
            url = reverse("web:acknowledge", args=[thread.pk])
            caution = ""
            if self._has_doubt:
                caution = words.LEAVING_A_DOUBT
            steps.append(Step("seen", words.MARK_AS_SEEN, url, {**listed}, caution))
        return steps

    @property
    def _failure_of_last_run(self) -> Finding | None:
        failures = (each for each in self.warnings if each.code in (Code.RUN_FAILED, Code.CONSENT_NEEDED))
        return next((each for each in failures if each.run == self.last_run), None)

    def _steps_for(self, batch: Batch) -> list[Step]:
        steps = []
        if self.plan:
            is_only_a_no = batch.stall == Stall.REISSUED and not self.plan.message
            if is_only_a_no:
                button = words.FREE_THE_THREAD
            else:
                button = words.RECOVERIES[batch.stall]
            steps.append(Step("recover", button, reverse("web:recover", args=[batch.pk]), {"version": batch.version}))
        if not (self._has_close_failed or batch.stall == Stall.WOULD_RERUN):
            if recoveries.closing_sends(batch):
                button = words.CLOSE_WITH_A_NO
            else:
                button = words.CLOSE
            steps.append(
                Step("close", button, reverse("web:close", args=[batch.pk]), {"version": batch.version}, words.CLOSING)
            )
        return [*steps, giving_up(self.thread)]


def without_repeats(findings: list[Finding]) -> list[tuple[Finding, list[str]]]:
    """Give each finding, with those of its paragraphs that no earlier one has."""
    said: set[str] = set()
    shown = []
    for finding in findings:
        shown.append((finding, [each for each in words.in_full(finding) if each not in said]))
        said.update(shown[-1][1])
    return shown
