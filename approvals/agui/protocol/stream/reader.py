"""Reading a frame's text as AG-UI events, and noting each way in which the stream departs from the protocol."""

from collections import defaultdict

from approvals.core import values
from approvals.core.limits import LimitExceeded, Limits
from approvals.core.values import Json, as_dict

from ..event_fields import EVENTS, KNOWN_VERSIONS
from ..responses.translation import END_OF_STREAM, Translation
from .event_order import OrderCheck
from .expansion import RETIRED, Expansion

_VIOLATIONS_KEPT = 20


class EventReader:
    def __init__(self, limits: Limits, translation: Translation | None = None) -> None:
        self.translation = translation  # A stream that is not AG-UI has one.
        # These are the events' sequence numbers, by what was wrong.
        self.violations: dict[str, list[int]] = defaultdict(list)
        self.readable_events = 0
        self._limits = limits
        self._sequence = 0
        self._expansion, self._order = Expansion(self.note_violation), OrderCheck(self.note_violation)

    def read(self, frame: str, sequence: int) -> list[Json] | None:
        """Give the events that the frame stands for, or None if it cannot be read. It may raise `LimitExceeded`."""
        self._sequence = sequence
        if self.translation and frame.strip() == END_OF_STREAM:
            return []
        try:
            event = as_dict(values.loads(frame, self._limits.json_depth))
        except LimitExceeded:
            raise
        except ValueError:
            event = {}
        if not isinstance(kind := event.get("type"), str) or not kind:
            self.note_violation("a frame that is not an event")
            return None
        if self.translation:
            translated = self.translation.translate(event)
            self.readable_events += len(translated)
            return [each for one in translated for each in self._expansion.expand(one, sequence)]
        self.readable_events += 1
        if kind not in EVENTS and kind not in RETIRED:
            self.note_violation("an event of an unknown type")
        elif kind in EVENTS and (field := EVENTS[kind].wrong_field(event)):
            self.note_violation(f"a {kind} whose {field} is missing, malformed or of an unknown kind")
        if kind == "RUN_STARTED" and event.get("protocolVersion") not in (None, *KNOWN_VERSIONS):
            self.note_violation(f"a protocolVersion other than {' or '.join(KNOWN_VERSIONS)}")
        events = self._expansion.expand(event, sequence)
        for each in events:
            self._order.check(each)
        return events

    def note_violation(self, what: str) -> None:
        """`what` completes the sentence "The stream departed from its protocol with"."""
        if len(sequences := self.violations[what]) < _VIOLATIONS_KEPT:
            sequences.append(self._sequence)
