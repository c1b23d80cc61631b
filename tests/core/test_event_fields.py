"""The table of each event's fields agrees with the protocol's own models."""

from random import Random

from ag_ui.core import Event, EventType
from pydantic import TypeAdapter, ValidationError

from approvals.agui.protocol.event_fields import EVENTS
from approvals.core.values import walk
from tests.gateway.unruly import unruly_event
from tests.support.streams import approval, paused

_MODELS = TypeAdapter(Event)


def models_accept(event):
    try:
        _MODELS.validate_python(event, strict=True, by_name=False)
    except ValidationError:
        return False
    return True


def test_every_type_of_event_is_in_the_table():
    assert EVENTS.keys() == {kind.value for kind in EventType}


def test_both_accept_the_same_events():
    random, verdicts = Random(1), set()
    for _ in range(20_000):
        kind = random.choice(list(EVENTS))
        event = {"threadId": "t", "runId": "r"} | unruly_event(random) | {"type": kind}
        event |= random.choice([{}, {}, {"role": "reasoning"}, {"outcome": paused(approval("a"))["outcome"]}])
        event |= random.choice([{}, {}, {"content": {}}, {"delta": event["patch"]}])
        # The models take a null for an absent field, which the specification does not.
        event = {name: value for name, value in event.items() if None not in walk(value)}
        # They also fill in this one role, which the specification requires.
        if kind == "REASONING_MESSAGE_START":
            event.setdefault("role", "user")
        assert (EVENTS[kind].wrong_field(event) is None) == models_accept(event), event
        verdicts.add((kind, models_accept(event)))
    assert len(verdicts) == 2 * len(EVENTS)
