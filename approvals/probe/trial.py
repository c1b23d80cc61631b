"""One thread with the agent, decided as a reviewer would decide it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from uuid import UUID

from approvals.access import Actor
from approvals.agui.protocol import dialects
from approvals.agui.runs import recoveries, stopping, turns
from approvals.common.errors import ApplicationError
from approvals.core.calls import CallStatus
from approvals.core.items import Kind
from approvals.core.values import readable
from approvals.core.votes import Action, Decision
from approvals.models import Agent, Batch, BatchStatus, Finding, Item, RunStatus, ThreadStatus, ToolCall
from approvals.presenting.presenter import Presenter
from approvals.review import submit

_MOST_BATCHES = 25
_MAY_HAVE_RUN = (CallStatus.EXECUTED, CallStatus.FAILED, CallStatus.UNCONFIRMED)
_REASON = "This was only a test, so do not try again."
_NOT_A_YES_OR_NO = (
    "The agent's request is not plainly a yes or a no, so reviewers would get a box for JSON and no Approve button. "
    "If it is an approval, set answer_templates."
)

_CHECK_THE_ADDRESS = (
    "Check the URL, with its last slash, and any --header. An agent that speaks Responses needs a URL that ends in "
    "/responses, or --protocol responses."
)

Choice = Callable[[Item], Action]


class Fault(Exception):
    """The trial did not go through. The message says what happened, and `advice` what to change."""

    def __init__(self, happened: str, *advice: str) -> None:
        super().__init__(happened)
        self.advice = [each for each in advice if each]


class Trial:
    def __init__(self, reviewer: Actor, agent: Agent, message: str, seconds: float) -> None:
        self._reviewer = reviewer
        self._seconds = seconds
        self._known_warnings: list[UUID] = []
        self.thread = turns.start_thread(actor=reviewer, agent=agent, message=message)

    def wait_for_pause(self) -> None:
        self._rest()
        if self.thread.status == ThreadStatus.WAITING:
            return
        self._require_no_trouble(_CHECK_THE_ADDRESS)
        advice = "Give a message that makes it call a tool which needs approval."
        if ran := self.calls(CallStatus.EXECUTED, CallStatus.FAILED):
            raise Fault(f"The agent ran {described(ran)} without asking.", advice)
        raise Fault("The agent answered without asking for approval.", advice)

    def decide(self, choose: Choice) -> None:
        """Decide each batch until the turn is over. Some frameworks ask about one call at a time."""
        has_asked_a_question = False
        for _ in range(_MOST_BATCHES):
            if self.thread.status != ThreadStatus.WAITING:
                break
            batch = self.thread.batches.get(status=BatchStatus.OPEN)
            has_asked_a_question |= batch.items.filter(kind=Kind.QUESTION).exists()
            self._submit(batch, choose)
            self._rest()
        if has_asked_a_question:
            raise Fault("The agent asked a question, which the probe could only cancel.", _NOT_A_YES_OR_NO)
        if self.thread.status == ThreadStatus.WAITING:
            raise Fault(f"The agent was still asking after {_MOST_BATCHES} batches.")
        self._require_no_trouble()

    def say(self, message: str) -> None:
        """Begin a next turn, in which the agent must do nothing more."""
        last_call = self.thread.calls.count()
        gated = list(self.thread.calls.exclude(decision="").values_list("name", flat=True))
        self._known_warnings = list(self.thread.findings.values_list("pk", flat=True))
        turns.send_message(actor=self._reviewer, thread=self.thread, message=message)
        self._rest()
        later = [call for call in self.calls(*_MAY_HAVE_RUN) if call.number > last_call and call.name in gated]
        if later:
            raise Fault(f"The agent ran {described(later)} without asking.", "Add the guard, which stops that.")
        self._require_no_trouble()
        if self.thread.status == ThreadStatus.WAITING:
            self.decide(lambda item: Action.REJECT)
            again = list(self.thread.calls.filter(number__gt=last_call).exclude(decision=""))
            raise Fault(f"The agent asked for {described(again) or 'a decision'}, though nothing more was wanted.")

    def calls(self, *statuses: str) -> list[ToolCall]:
        return list(self.thread.calls.filter(status__in=statuses).order_by("number"))

    def free_the_agent(self) -> None:
        """Close a stalled batch, which approves nothing, so that the agent is not left waiting."""
        if self.thread.status == ThreadStatus.BLOCKED and self.thread.current_batch:
            recoveries.close(actor=self._reviewer, batch=self.thread.current_batch)
            self._rest()

    def _submit(self, batch: Batch, choose: Choice) -> None:
        decisions = [(str(item.pk), _decision(item, choose(item))) for item in batch.items.order_by("position")]
        try:
            votes = submit.validate_submit(actor=self._reviewer, batch=batch, version=None, decisions=decisions)
            submit.submit(actor=self._reviewer, batch=batch, version=None, own_votes=votes)
        except ApplicationError as error:
            raise Fault(f"The console could not send these decisions: {error.detail}") from None

    def _rest(self) -> None:
        give_up_at = time.monotonic() + self._seconds
        while time.monotonic() < give_up_at:
            self.thread.refresh_from_db()
            if self.thread.status != ThreadStatus.RUNNING:
                return
            time.sleep(0.05)
        with contextlib.suppress(ApplicationError):  # The run may have ended this moment.
            stopping.stop(actor=self._reviewer, thread=self.thread)
        raise Fault(f"The agent had not finished after {self._seconds:g} seconds.", "If it is slow, raise --timeout.")

    def _require_no_trouble(self, if_it_never_started: str = "") -> None:
        warnings = list(self.thread.findings.open_warnings().exclude(pk__in=self._known_warnings).order_by("pk"))
        if warnings:
            happened = warnings[0].message.split("\n\n")[0]
            if len(warnings) > 1:
                happened += f" There are {len(warnings)} warnings in all."
            has_started = self.thread.runs.exclude(status__in=[RunStatus.UNDELIVERED, RunStatus.CUT]).exists()
            raise Fault(happened, *_known_faults(warnings), "" if has_started else if_it_never_started)
        if self.thread.status == ThreadStatus.BLOCKED:
            stall = self.thread.batches.get(status=BatchStatus.STALLED)
            advice = dialects.named(stall.dialect).known_faults.get(stall.stall, "")
            raise Fault(f"The batch has stalled ({stall.stall}), and would need a recovery.", advice)


def _decision(item: Item, action: Action) -> Decision:
    """What the agent does not allow becomes a cancel."""
    if action not in item.actions:
        action = Action.CANCEL
    if action == Action.REJECT:
        return Decision(action, _REASON)
    return Decision(action)


def _known_faults(warnings: list[Finding]) -> Iterator[str]:
    """A warning says what happened, then what a reviewer should do, and then what is known about the framework."""
    for warning in warnings:
        yield from warning.message.split("\n\n")[2:]


def described(calls: list[ToolCall]) -> str:
    return ", ".join(f"{call.name} {readable(call.arguments)}" for call in Presenter().all_shown(calls))
