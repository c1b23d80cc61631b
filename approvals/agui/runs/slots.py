"""Sharing a process's run slots, so that no agent or requester can keep the others waiting.

A run that has begun cannot be taken back, so room is left beforehand. A run starts only while the free slots are more
than half of its agent's and its requester's added together, or if its agent holds none. A tenth of the slots is for
resumes alone, and a resume counts only other resumes against it.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from approvals.core.runs import QueuedBecause

_SHARE_FOR_RESUMES = 0.1


@dataclass(frozen=True)
class Owner:
    """Whose run it is. Any run that follows from decisions counts as a resume, recoveries too."""

    agent: Hashable
    requester: Hashable
    is_resume: bool


@dataclass
class Shares:
    starting: Counter[Owner] = field(default_factory=Counter)
    held_back: dict[Owner, QueuedBecause] = field(default_factory=dict)


class _Slots:
    def __init__(self, total: int) -> None:
        self._free = total
        self._for_resumes = min(math.ceil(total * _SHARE_FOR_RESUMES), total - 1)
        # Each is keyed by whether only resumes are counted.
        self._agents: Counter[tuple[Hashable, bool]] = Counter()
        self._requesters: Counter[tuple[Hashable, bool]] = Counter()

    def take(self, owner: Owner) -> None:
        self._free -= 1
        for resumes_only in {False, owner.is_resume}:
            self._agents[owner.agent, resumes_only] += 1
            self._requesters[owner.requester, resumes_only] += 1

    def held(self, owner: Owner) -> tuple[int, int]:
        return self._agents[owner.agent, owner.is_resume], self._requesters[owner.requester, owner.is_resume]

    def why_not(self, owner: Owner) -> QueuedBecause | None:
        if owner.is_resume:
            free = self._free
        else:
            free = self._free - self._for_resumes
        by_agent, by_requester = self.held(owner)
        if free <= 0:
            return QueuedBecause.CONSOLE_BUSY
        if not by_agent or free > (by_agent + by_requester) / 2:
            return None
        if by_agent >= by_requester:
            return QueuedBecause.AGENT_BUSY
        return QueuedBecause.REQUESTER_BUSY


def share(total: int, under_way: Iterable[Owner], queued: Mapping[Owner, int]) -> Shares:
    """Say how many queued runs of each owner start now.

    Resumes go first, then whoever holds least, in the given order.
    """
    slots = _Slots(total)
    shares = Shares()
    waiting = dict(queued)
    for owner in under_way:
        slots.take(owner)
    while waiting:
        owner = min(waiting, key=lambda owner: (not owner.is_resume, sum(slots.held(owner))))
        if reason := slots.why_not(owner):
            shares.held_back[owner] = reason
        else:
            slots.take(owner)
            shares.starting[owner] += 1
        if reason or shares.starting[owner] == waiting[owner]:
            del waiting[owner]
    return shares
