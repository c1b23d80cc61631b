"""What follows each kind of run when it does not go through, and the recovery that each stall offers.

A run that goes wrong shows one of the stalls in `runs.Stall`. What that means for the batch depends on what the run
was for:

- A message or a follow-up carries no decision. If it is lost or cut, no batch is stuck, so there is only a warning.
- A resume or a resend carries people's decisions, so the batch stalls as the run showed.
- `resend_remaining` and a release, which rejects the whole batch so that it can be asked for again, are recoveries.
  If one never arrives, the batch goes back to the stall that it came from. If the agent refuses its answers, nobody
  can correct them, because no person wrote them. If it asks again after a release, nothing safe is left to try.
- A close gives the batch up. It stays closed, unless the agent says that it is still waiting.

Two cases need more than the table, and `outcome/conclusion.py` handles them: a release that the agent is taking one
call at a time stays `REISSUED`, and a close that cannot be delivered to an agent in `KNOWN_TO_WAIT` is `HELD`.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from approvals.core.runs import RELEASES, RunKind, Stall

_COLUMNS: dict[str, int] = {
    RunKind.MESSAGE: 0,
    RunKind.FOLLOW_UP: 0,
    RunKind.RESUME: 1,
    RunKind.RESEND: 1,
    RunKind.RESEND_REMAINING: 2,
    RunKind.RELEASE: 3,
    RunKind.CLOSE: 4,
}
# fmt: off
_STALL_AFTER: dict[Stall, tuple[Stall | None, ...]] = {
    # The run showed    message, follow-up  resume, resend     resend_remaining   release            close
    Stall.UNDELIVERED: (None,               Stall.UNDELIVERED, Stall.PARTIAL,     Stall.REISSUED,    None),
    Stall.UNKNOWN:     (None,               Stall.UNKNOWN,     Stall.UNKNOWN,     Stall.UNKNOWN,     None),
    Stall.FORGOTTEN:   (Stall.FORGOTTEN,    Stall.FORGOTTEN,   Stall.FORGOTTEN,   Stall.FORGOTTEN,   None),
    Stall.SPENT:       (Stall.SPENT,        Stall.SPENT,       Stall.SPENT,       Stall.SPENT,       None),
    Stall.INVALID:     (Stall.INVALID,      Stall.INVALID,     Stall.HELD,        Stall.HELD,        None),
    Stall.PARTIAL:     (Stall.PARTIAL,      Stall.PARTIAL,     Stall.PARTIAL,     Stall.PARTIAL,     Stall.PARTIAL),
    Stall.REISSUED:    (Stall.REISSUED,     Stall.REISSUED,    Stall.REISSUED,    Stall.HELD,        Stall.HELD),
    Stall.DROPPED:     (None,               Stall.DROPPED,     Stall.DROPPED,     None,              None),
    Stall.HELD:        (Stall.HELD,         Stall.HELD,        Stall.HELD,        Stall.HELD,        Stall.HELD),
    Stall.WOULD_RERUN: (Stall.WOULD_RERUN,  Stall.WOULD_RERUN, Stall.WOULD_RERUN, Stall.WOULD_RERUN, None),
}
# fmt: on

# In these stalls the agent has itself said that it is waiting for answers.
KNOWN_TO_WAIT = frozenset({Stall.PARTIAL, Stall.REISSUED, Stall.HELD})
# In these it has forgotten the pause or may have gone past it, so its open calls cannot be said to be waiting.
MAY_NOT_WAIT = frozenset({Stall.UNKNOWN, Stall.FORGOTTEN, Stall.SPENT})


class Recovery(StrEnum):
    RESEND = "resend"
    RESEND_REMAINING = "resend_remaining"
    REASK = "reask"
    REOPEN = "reopen"


@dataclass(frozen=True)
class Offer:
    action: Recovery
    run_kind: RunKind | None  # The recovery first queues a run of this kind.
    description: str


# A stall that is not here has no safe recovery, and its batch can only be closed.
OFFERS: dict[str, Offer] = {
    Stall.UNDELIVERED: Offer(
        Recovery.RESEND, RunKind.RESEND, "Send the same resume again. The agent never started the last attempt."
    ),
    Stall.PARTIAL: Offer(
        Recovery.RESEND_REMAINING,
        RunKind.RESEND_REMAINING,
        "Send the answers that the agent has not acted on. It refuses a spent answer, so nothing can run twice.",
    ),
    Stall.REISSUED: Offer(
        Recovery.REASK,
        RunKind.RELEASE,
        "Reject the whole batch, which frees the thread, then ask the agent to make the approved calls again. "
        "Each approval carries over once, to the same tool and arguments. Anything else needs a new decision.",
    ),
    Stall.FORGOTTEN: Offer(
        Recovery.REASK,
        RunKind.FOLLOW_UP,
        "Ask the agent again, in a new message. No approval carries over: whatever it proposes needs a new decision.",
    ),
    Stall.DROPPED: Offer(
        Recovery.REASK,
        RunKind.FOLLOW_UP,
        "Ask the agent, in a new message, to make the calls that did not run. "
        "Each approval carries over once, to the same tool and arguments. Anything else needs a new decision.",
    ),
    Stall.INVALID: Offer(
        Recovery.REOPEN, None, "Open a new batch with the same items, for a corrected answer. Nothing is sent."
    ),
}


def stall_after(kind: str, observed: Stall) -> Stall | None:
    """Say how the batch stalls, if it does, after a run of this kind has shown this."""
    return _STALL_AFTER[observed][_COLUMNS[kind]]


def step_without_a_person(
    kind: str,
    stall: str,
    *,
    failed: bool,
    took_some_answers: bool,
    automatic: bool,
    console_submitted: bool,
    reasked: bool,
    disputed: bool,
) -> Literal["close", "recover"] | None:
    """Say what the console does by itself when a run of this kind has left the batch in this stall.

    It finishes a close, a release or a resend of the remaining answers that the agent is taking piece by piece. With
    automatic recovery, it also begins that resend, and reasks once in a turn. It finishes a resume that it submitted
    itself, such as an expired batch's, whatever the setting.

    A dropped call is `disputed` if the agent stopped the run on purpose, or reported a result though the call took no
    permit, as when the guard is round the wrong function. A person must then look before it is asked for again.
    """
    progress = stall == Stall.PARTIAL and took_some_answers
    releasing = stall == Stall.REISSUED and kind in RELEASES and not failed
    if kind == RunKind.CLOSE:
        if progress or releasing:
            return "close"
        return None
    first_reask = stall in (Stall.REISSUED, Stall.DROPPED) and not disputed and automatic and not reasked
    goes_on = progress and (automatic or console_submitted or kind == RunKind.RESEND_REMAINING)
    if releasing or first_reask or goes_on:
        return "recover"
    return None
