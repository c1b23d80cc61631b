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
class Source:
    """Whose run it is. Any run that follows from decisions counts as a resume, recoveries too."""

    agent: Hashable
    requester: Hashable
    is_resume: bool


@dataclass
class Shares:
    starting: Counter[Source] = field(default_factory=Counter)
    held_back: dict[Source, QueuedBecause] = field(default_factory=dict)


class _Slots:
    def __init__(self, total: int) -> None:
        self._free = total
        self._for_resumes = min(math.ceil(total * _SHARE_FOR_RESUMES), total - 1)
        # Each is keyed by whether only resumes are counted.
        self._agents: Counter[tuple[Hashable, bool]] = Counter()
        self._requesters: Counter[tuple[Hashable, bool]] = Counter()

    def take(self, source: Source) -> None:
        self._free -= 1
        for resumes_only in {False, source.is_resume}:
            self._agents[source.agent, resumes_only] += 1
            self._requesters[source.requester, resumes_only] += 1

    def held(self, source: Source) -> tuple[int, int]:
        return self._agents[source.agent, source.is_resume], self._requesters[source.requester, source.is_resume]

    def why_not(self, source: Source) -> QueuedBecause | None:
        free = self._free if source.is_resume else self._free - self._for_resumes
        by_agent, by_requester = self.held(source)
        if free <= 0:
            return QueuedBecause.CONSOLE_BUSY
        if not by_agent or free > (by_agent + by_requester) / 2:
            return None
        return QueuedBecause.AGENT_BUSY if by_agent >= by_requester else QueuedBecause.REQUESTER_BUSY


def share(total: int, under_way: Iterable[Source], queued: Mapping[Source, int]) -> Shares:
    """How many queued runs of each source start now. Resumes go first, then whoever holds least, in the given order."""
    slots, shares, waiting = _Slots(total), Shares(), dict(queued)
    for source in under_way:
        slots.take(source)
    while waiting:
        source = min(waiting, key=lambda source: (not source.is_resume, sum(slots.held(source))))
        if reason := slots.why_not(source):
            shares.held_back[source] = reason
        else:
            slots.take(source)
            shares.starting[source] += 1
        if reason or shares.starting[source] == waiting[source]:
            del waiting[source]
    return shares
