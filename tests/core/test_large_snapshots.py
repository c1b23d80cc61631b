"""Merging a snapshot takes work in proportion to its size, even if all its calls have one id."""

import json

from approvals.agui.protocol.conversation import Conversation
from approvals.agui.protocol.run import RunFacts
from approvals.agui.protocol.stream.fold import Fold
from approvals.core.calls import Call
from tests.support.streams import answering, calling, snapshot


def test_each_call_finds_itself_again_after_a_few_comparisons(monkeypatch):
    count, compared, fits = 2000, [], Call.fits
    monkeypatch.setattr(Call, "fits", lambda call, text: compared.append(call) or fits(call, text))
    messages = []
    for number in range(count):
        messages += [calling(str(number), call_id="same"), answering("x", str(number)) | {"toolCallId": "same"}]
    conversation = Conversation()
    for run, listed in enumerate([messages, messages, messages[count:]], 1):
        Fold(conversation, RunFacts(run)).feed(json.dumps(snapshot(*listed)), run)
    results = [(call.arguments["target"], call.result) for call in conversation.calls.values()]
    assert results == [(str(number), str(number)) for number in range(count)]
    assert len(compared) < 25 * 3 * count


def test_calls_with_one_id_are_found_after_the_agent_trims_its_history_and_rewrites_their_arguments():
    def listed(numbers, arguments):
        calls = [{"id": "same", "function": {"name": "deploy", "arguments": arguments % n}} for n in numbers]
        return snapshot(
            *[{"id": f"{arguments}{n}", "role": "assistant", "toolCalls": [c]} for n, c in enumerate(calls)]
        )

    conversation = Conversation()
    for run, event in enumerate([listed(range(20), '{"a": 1, "n": %d}'), listed(range(8, 20), '{"n": %d, "a": 1}')], 1):
        Fold(conversation, RunFacts(run)).feed(json.dumps(event), run)
        conversation.give_up_waiting()
    assert [call.arguments["n"] for call in conversation.calls.values()] == list(range(20))
