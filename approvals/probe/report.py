"""The trials in their order, with one line for each."""

import contextlib
import itertools
from collections.abc import Callable, Iterator

from django.utils.text import Truncator

from approvals.access import Actor
from approvals.agui.protocol import dialects
from approvals.core.calls import CallStatus
from approvals.core.votes import Action
from approvals.models import Agent, Item, Permit

from .trial import Choice, Fault, Trial, described

_NEXT_MESSAGE = "Thank you. That is all, so call no tool."
_LONGEST_LINE = 600
_GUARDED = (
    "The agent's tools are guarded, so they take their permits from the console that APPROVAL_CONSOLE_URL names on its "
    "host. To try an approval, give the probe a --port, and point that variable at it."
)


class Probe:
    """`write` takes each line as soon as it is known."""

    def __init__(
        self, reviewer: Actor, agent: Agent, message: str, seconds: float, write: Callable[[str], None]
    ) -> None:
        self._reviewer = reviewer
        self._agent = agent
        self._message = message
        self._seconds = seconds
        self._write = write
        self._advice: dict[str, None] = {}
        self._has_failed = False

    def run(self, *, approves: bool) -> bool:
        """Say whether every trial went through at once."""
        if approves:
            self._say("With --approve, the tools that the message asks for really run, up to twice each.")
        else:
            self._say("Nothing is approved. To try an approval and a mixed batch too, add --approve.")
        first = self._start()
        if self._attempt("Pause", first, self._pause):
            self._try_decisions(first, approves=approves)
        self._summarise()
        return not self._has_failed

    def _try_decisions(self, first: Trial, *, approves: bool) -> None:
        self._attempt("Rejection", first, lambda trial: self._decide(trial, lambda item: Action.REJECT))
        last = self._start()
        is_sound = self._attempt("Cancel", last, lambda trial: self._decide(trial, lambda item: Action.CANCEL))
        if approves:
            last = self._start()
            is_sound = self._attempt("Approval", last, self._approval)
            self._attempt("Mixed batch", self._start(), self._mixed_batch)
        if not is_sound:
            last = first
        self._attempt("Next turn", last, self._next_turn)

    def _start(self) -> Trial:
        return Trial(self._reviewer, self._agent, self._message, self._seconds)

    def _attempt(self, name: str, trial: Trial, steps: Callable[[Trial], str]) -> bool:
        try:
            self._say(f"ok      {name}: {steps(trial)}")
        except Fault as fault:
            self._say(f"FAILED  {name}: {fault}")
            self._has_failed = True
            self._advice |= dict.fromkeys(fault.advice)
            with contextlib.suppress(Fault):
                trial.free_the_agent()
            return False
        return True

    def _pause(self, trial: Trial) -> str:
        trial.wait_for_pause()
        return f"The agent asked about {described(trial.calls(CallStatus.WAITING)) or 'no call'}."

    def _decide(self, trial: Trial, choose: Choice) -> str:
        trial.wait_for_pause()
        trial.decide(choose)
        if ran := [call for call in trial.calls(CallStatus.EXECUTED) if call.decision == Action.APPROVE]:
            return f"The agent ran {described(ran)}, and went on."
        return "The agent took the no, reported none of the calls as run, and went on."

    def _approval(self, trial: Trial) -> str:
        return self._decide(trial, _for_the_first_calls(itertools.repeat(Action.APPROVE)))

    def _mixed_batch(self, trial: Trial) -> str:
        trial.wait_for_pause()
        if len(trial.calls(CallStatus.WAITING)) < 2:
            trial.decide(lambda item: Action.REJECT)
            raise Fault(
                "It could not be tried with one call.", "Give a message that leads to two or more calls at once."
            )
        return self._decide(trial, _for_the_first_calls(itertools.cycle([Action.APPROVE, Action.REJECT])))

    def _next_turn(self, trial: Trial) -> str:
        trial.say(_NEXT_MESSAGE)
        return "The agent took a further message, and asked for nothing again."

    def _summarise(self) -> None:
        self._agent.refresh_from_db()
        if self._agent.dialect_name:
            dialect = dialects.named(self._agent.dialect_name)
            self._say(f"Framework: {dialect.title}.")
            for limit in dialect.limits:
                self._say(f"Known limit: {limit}")
        if self._has_failed and self._agent.guarded_tools and not Permit.objects.exists():
            self._advice[_GUARDED] = None
        for advice in self._advice:
            self._say(f"What to change: {advice}")

    def _say(self, text: str) -> None:
        """An agent's words cannot start another line, nor steer a terminal."""
        line = "".join(character for character in " ".join(text.split()) if character.isprintable())
        self._write(Truncator(line).chars(_LONGEST_LINE))


def _for_the_first_calls(actions: Iterator[Action]) -> Choice:
    """Only the calls that the message itself led to may be approved. Whatever the model wants next is rejected."""

    def choose(item: Item) -> Action:
        if item.tool_call and item.tool_call.run_number == 1:
            return next(actions)
        return Action.REJECT

    return choose
