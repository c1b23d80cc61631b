"""How a decided call is counted for Insights. Calls are kept as counts, so that no page has to read them all."""

import math
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from enum import StrEnum
from typing import NamedTuple

from .calls import CallStatus
from .votes import Action, Decision, is_a_rule

_WAIT_RATIO = 1.2  # Each step is this much longer, so its middle is within a tenth of any wait in it.


class Decider(StrEnum):
    RULES = "rules"
    PEOPLE = "people"
    NOBODY = "nobody"  # It expired.
    EARLIER = "earlier"  # It was asked for again, and has been counted already.


class Verdict(StrEnum):
    APPROVED = "approved"
    EDITED = "edited"
    REFUSED = "refused"


class Figure(NamedTuple):
    """What calls must have in common to be counted together."""

    day: date
    tool: str
    decider: str
    verdict: str
    wait_step: int
    status: str


def changes(
    tool: str, decision: Decision, *, asked_at: datetime, decided_at: datetime, carried: bool, was: str, now: str
) -> Iterator[tuple[Figure, int]]:
    """Say what to add to the counts for a call that has this status `now`, and `was` last counted with that one, if
    any.
    """
    by_rules = bool(decision.by) and all(map(is_a_rule, decision.by))
    if decision.action == Action.EXPIRE:
        decider = Decider.NOBODY
    elif by_rules:
        decider = Decider.RULES
    else:
        decider = Decider.PEOPLE
    edited = decision.edited_arguments is not None
    if decision.says_no:
        verdict = Verdict.REFUSED
    elif edited:
        verdict = Verdict.EDITED
    else:
        verdict = Verdict.APPROVED
    if decider == Decider.PEOPLE and not carried:
        seconds = (decided_at - asked_at).total_seconds()
    else:
        seconds = 0
    step = round(math.log(max(seconds, 1), _WAIT_RATIO))
    figure = Figure(
        decided_at.astimezone(UTC).date(), tool[:200], Decider.EARLIER if carried else decider, verdict, step, now
    )
    yield figure, 1
    if was or carried:  # A carried call takes the place of the one that did not run.
        yield figure._replace(status=was or CallStatus.NOT_RUN), -1


def wait_seconds(counts_by_step: Mapping[int, int], share: float) -> float | None:
    """Give the wait that this share of the calls did not exceed."""
    to_pass = share * sum(counts_by_step.values())
    for step, count in sorted(counts_by_step.items()):
        if (to_pass := to_pass - count) <= 0 < count:
            return round(_WAIT_RATIO**step, 1)
    return None
