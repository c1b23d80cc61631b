"""The relay alone, behind the real fold, with flushes, pages and reconnects at seeded places."""

import copy
import json
import os
from datetime import UTC, datetime
from random import Random

import pytest

from approvals.agui.protocol import history
from approvals.agui.protocol.conversation import Conversation
from approvals.agui.protocol.dialects import STANDARD
from approvals.agui.protocol.outcome.conclusion import Ending, conclude
from approvals.agui.protocol.relay import request
from approvals.agui.protocol.relay.new_input import ClientMessageIds
from approvals.agui.protocol.relay.relay import Frame, Page, Relay
from approvals.agui.protocol.resume import requests
from approvals.agui.protocol.run import RunFacts
from approvals.agui.protocol.stream.fold import Fold
from approvals.calls import status
from approvals.core.items import Answer
from approvals.core.limits import Limits
from approvals.core.runs import RunKind
from approvals.core.votes import Decision

from . import protocol
from .unruly import unruly_run

GO = {"id": "m", "role": "user", "content": "go"}
SEEDS = int(os.environ.get("TEST_SEEDS", "300"))


class Scene:
    def __init__(self, seed):
        self.random, self.conversation, self.said = Random(seed), Conversation(), ClientMessageIds({})
        first = self.conversation.append("m", "user", 1)
        first.body, first.origin = {"content": "go"}, "user"
        self.said.remember(first, GO)
        self.frames, self.starting_states = [], {}
        self.connect().begin(self.stored())

    def connect(self):
        asked = request.read({"threadId": "t", "runId": "r", "messages": [GO]})
        self.relay, self.read = Relay(asked, self.stored(), Limits()), 0
        return self.relay

    def stored(self):
        return copy.deepcopy(self.conversation)

    def flush(self):
        now = self.stored()
        calls = [call for call in now.calls.values() if call.dirty]
        holders = {number: message.message_id for message in now.messages for number in message.calls}
        self.conversation.mark_stored()
        while calls or self.read < len(self.frames):
            reach = min(len(self.frames), self.read + self.random.randrange(1, 40))
            self.relay.feed(
                Page(self.frames[self.read : reach], reach, calls, holders, copy.deepcopy(self.starting_states))
            )
            self.read, calls = reach, []

    def play(self, run, events):
        fold, self.starting_states[run.number] = Fold(self.conversation, run), copy.deepcopy(self.conversation.state)
        for event in events:
            self.frames.append(Frame(len(self.frames) + 1, run.number, json.dumps(event), "ag-ui"))
            fold.feed(self.frames[-1].text, len(self.frames))
            if (chance := self.random.random()) < 0.2:
                fold.sync()
                self.flush()
            if chance < 0.005:
                self.connect().join(
                    self.stored(), self.said, received=0, sequence=len(self.frames), run_number=run.number
                )
        outcome = conclude(fold, Ending(), datetime.now(UTC))
        self.flush()
        return outcome


@pytest.mark.parametrize("first", range(0, SEEDS, 100))
def test_whatever_the_agent_sends_the_client_gets_one_valid_run_and_the_consoles_view(first):
    for seed in range(first, first + 100):
        print("seed", seed)  # the last one shown is the one that failed
        scene = Scene(seed)
        random = scene.random
        outcome = scene.play(RunFacts(1), unruly_run(random, pausing=True))
        if random.random() < 0.5:
            scene.relay.hold(scene.stored(), scene.said, {"url": "/"})
        answers = [Answer(item, Decision(random.choice(["approve", "reject"]))) for item in outcome.items]
        for answer in answers:
            for call in scene.conversation.by_numbers([answer.item.call_number]):
                status.decide(call, answer.decision)
        requests.note_queued(scene.conversation, answers, STANDARD, 2)
        requests.note_sent(scene.conversation, answers)
        scene.play(RunFacts(2, RunKind.RESUME, answers=answers), unruly_run(random, pausing=False))
        scene.relay.finish(scene.stored(), scene.said, given_up=False)

        events = protocol.parse(scene.relay.drain().decode())
        protocol.check(events, "t", "r")
        messages, state = protocol.apply(events, [GO], {})
        assert state == scene.conversation.state
        assert [each["role"] for each in messages] == [
            each["role"] for each in history.render(scene.conversation, for_agent=False)
        ]
        assert messages == protocol.of_type(events, "MESSAGES_SNAPSHOT")[-1]["messages"]
