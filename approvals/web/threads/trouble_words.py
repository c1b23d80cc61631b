"""What the panel says about each kind of trouble, to someone who does not know the protocol."""

from typing import NamedTuple

from approvals.calls.call_warnings import DISPUTED
from approvals.core.findings import Code
from approvals.core.runs import RELEASES, RunKind, Stall
from approvals.models import Finding, Run

from ..display.labels import HEADINGS


class Account(NamedTuple):
    title: str
    happened: str


class Button(NamedTuple):
    label: str
    effect: str


STALLS: dict[str, Account] = {
    Stall.UNDELIVERED: Account(
        "The decisions did not reach the agent", "It could not be reached, or it turned the request away."
    ),
    Stall.INVALID: Account("The agent did not accept the answers", "It ran nothing on them, and is still waiting."),
    Stall.FORGOTTEN: Account(
        "The agent has forgotten what it asked", "It was restarted, or waited too long, so it cannot use the decisions."
    ),
    Stall.SPENT: Account(
        "The agent says that the decisions are used up", "It may have acted on them before, without saying so."
    ),
    Stall.UNKNOWN: Account(
        "The agent's reply broke off",
        "The decisions were sent. They will not be sent again, because a call could then run twice.",
    ),
    Stall.PARTIAL: Account("The agent took only some of the decisions", "It is waiting for the rest."),
    Stall.REISSUED: Account(
        "The agent stopped at a call that was not approved",
        "It asked about that call again, instead of going on with the others.",
    ),
    Stall.DROPPED: Account("An approved call did not run", "Its tool never started."),
    Stall.HELD: Account(
        "The agent will not go on", "It is waiting for answers, and none can be sent that would safely run a call."
    ),
    Stall.WOULD_RERUN: Account(
        "The agent is asking again about a call that may have run",
        "Any answer, even a no, could run it again. So nothing more will be sent.",
    ),
}
STILL_HELD = Account("The agent will not go on", "The batch was closed, but the agent is still waiting for answers.")
NO_LONGER_SAFE = "The decisions cannot be sent again, because one no longer stands or a call has run meanwhile."

MESSAGE_UNDELIVERED = Account(
    "The message did not reach the agent", "It could not be reached, or it turned the request away."
)
CLOSED = Account("The batch was closed", "Its decisions did not all go through, and will not be sent again.")
IN_DOUBT = Account("It is not known whether a call ran", "The agent did not say how it ended.")
NOT_RUN = Account("A call did not run", "If it is still wanted, ask for it in a new message.")

# These warnings' own messages describe a moment that may have passed, so the panel words them afresh.
WARNINGS: dict[str, Account] = {
    Code.NOT_DELIVERABLE: Account("The agent did not take a request", "The console will not try that again by itself."),
    Code.DELIVERY_UNKNOWN: STALLS[Stall.UNKNOWN],
    Code.RUN_FAILED: Account("The agent's reply ended early", "What it had reported until then still stands."),
    Code.TOOL_FAILED: Account("A tool failed", "Check what it did before you ask for it again."),
    Code.APPROVAL_UNCONFIRMED: IN_DOUBT,
    Code.CALL_UNANSWERED: IN_DOUBT,
}
CHECK_AND_RECORD = "Look in the system that the tool acts on, then record below whether the call ran."

RECOVERIES: dict[str, Button] = {
    Stall.UNDELIVERED: Button(
        "Send the decisions again",
        "The agent then runs what was approved. It never got the first attempt, so nothing runs twice.",
    ),
    Stall.PARTIAL: Button(
        "Resend the remaining decisions",
        "Sends only those that the agent has not taken, until it has them all. Nothing runs twice.",
    ),
    Stall.REISSUED: Button(
        "Ask again for what was approved",
        "Cancels this attempt, then asks the agent for the approved calls only. Each runs once, with no new vote.",
    ),
    Stall.DROPPED: Button(
        "Ask again for what was approved",
        "Asks the agent for the approved calls that did not run. Each runs once, with no new vote.",
    ),
    Stall.FORGOTTEN: Button(
        "Ask the agent again", "Asks it to repeat its request. Nothing runs until someone approves that afresh."
    ),
    Stall.INVALID: Button("Correct the answers", "Opens the batch again, to be decided afresh. Nothing is sent yet."),
}
FREE_THE_THREAD = Button("Tell the agent to go on", "Says no to all that it is waiting for. Nothing is approved.")
CLOSE_WITH_A_NO = Button(
    "Close the batch",
    "Says no to all that the agent may be waiting for, so that the conversation can go on. Nothing is approved.",
)
CLOSE = Button("Close the batch", "Sends nothing and runs nothing. You can then write to the agent again.")
GIVE_UP = Button(
    "Give up this thread",
    "Sends nothing and runs nothing. The thread leaves the queue. To go on with its work, start a new thread.",
)
CLOSING = "An approval that has not been used is dropped."
GIVING_UP = "Whatever has not been submitted is cancelled, and a call that is in doubt stays so."
LEAVING_A_DOUBT = "Nobody has recorded whether a call ran, and nothing will remind anyone to."
RETRY = Button("Send the message again", "The agent never got it, so it will see it only once.")
CONTINUE = Button(
    "Continue the conversation", "Sends the message “Continue.” with the results so far. No decision is sent again."
)
MARK_AS_SEEN = Button("Mark as seen", "Takes this warning away. It sends nothing and runs nothing.")

# By a call's status: whether it ran, and the icon and tone for that.
WHETHER_IT_RAN: dict[str, tuple[str, str, str]] = {
    "executed": ("Ran", "check", "good"),
    "failed": ("Failed, and may have had effects", "triangle-alert", "bad"),
    "unconfirmed": ("May or may not have run", "circle-question-mark", "warn"),
    "running": ("May or may not have run", "circle-question-mark", "warn"),
    "waiting": ("Has not run", "circle-minus", "quiet"),
    **dict.fromkeys(("not_run", "rejected", "cancelled", "expired"), ("Did not run", "circle-minus", "quiet")),
}
STILL_TO_RUN = ("Has not run, as far as the agent says", "circle-minus", "quiet")

_ADVICE_IS_PLAIN = (
    Code.CONSENT_NEEDED,
    Code.LOOP_STOPPED,
    Code.ARGUMENTS_DIFFER,
    Code.POSSIBLY_RAN_TWICE,
    Code.CONFIRMATION_CONTRADICTED,
)
# The advice in these names a recovery as the API does, and the panel's button takes its place.
_ADVICE_IS_THE_BUTTON = (
    *(Code.NOT_DELIVERABLE, Code.DELIVERY_UNKNOWN, Code.RUN_FAILED),
    *(Code.APPROVAL_UNCONFIRMED, Code.INTERRUPT_REISSUED),
)


def stopped(run: Run, otherwise: Account) -> Account:
    """A person stopped the run, so the agent is not to blame."""
    name = run.stopped_by
    if run.sent_at:
        if run.kind in RELEASES:
            happened = "It was being told no to all that it was waiting for."
        else:
            happened = otherwise.happened
        return Account(f"{name} stopped the agent's reply", happened)
    if run.kind in (RunKind.RESUME, RunKind.RESEND):
        return Account("The decisions were not sent", f"{name} stopped them before they left the console.")
    return Account("The last request was not sent", f"{name} stopped it before it left the console.")


def for_reviewers(finding: Finding) -> list[str]:
    """Give the paragraphs of a warning's own message that say what happened."""
    paragraphs = finding.message.split("\n\n")
    if finding.code == Code.BLOCKED_BY_GUARD:
        return paragraphs[:-1] or paragraphs
    if finding.code in _ADVICE_IS_PLAIN:
        return paragraphs[:2]
    return [paragraphs[0], *(each for each in paragraphs if each.startswith(DISPUTED))]


def in_full(finding: Finding) -> list[str]:
    paragraphs = finding.message.split("\n\n")
    if finding.code in _ADVICE_IS_THE_BUTTON:
        return [paragraphs[0], *paragraphs[2:]]
    return paragraphs


ERASE = Button("Erase this thread", "Removes its content for good. Who did what, and how each call ended, stays.")
ERASING = "Its messages, arguments, results, reasons and notes go, from the audit trail too. Backups keep their copy."


GIVE_UP_A_REQUEST = Button(
    "Give up this request", "Cancels every call in it. The program is told so, and runs nothing."
)
_TITLES_IN_A_REQUEST: dict[str, str] = {
    Code.APPROVAL_UNCONFIRMED: IN_DOUBT.title,
    Code.CALL_NOT_RUN: "An approved call did not run",
    Code.TOOL_FAILED: "A call failed",
}


def of_a_request(warning: Finding) -> Account:
    """Each call of a request ends by itself, so each sentence names the one that it is about."""
    title = _TITLES_IN_A_REQUEST.get(warning.code) or HEADINGS[warning.code]
    return Account(title, "\n\n".join(for_reviewers(warning)))
