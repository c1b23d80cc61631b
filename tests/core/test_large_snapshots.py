"""Merging a snapshot takes work in proportion to its size, even if all its calls have one id."""

import json

from approvals.core.calls import Call
from approvals.core.conversation import Conversation
from approvals.core.runs import Run
from approvals.core.stream.fold import Fold
from tests.support.streams import answering, calling, snapshot


def test_each_call_finds_itself_again_after_a_few_comparisons(monkeypatch):
    count, compared, fits = 2000, [], Call.fits
    monkeypatch.setattr(Call, "fits", lambda call, text: compared.append(call) or fits(call, text))
    messages = []
    for number in range(count):
        messages += [calling(str(number), call_id="same"), answering("x", str(number)) | {"toolCallId": "same"}]
    conversation = Conversation()
    for run, listed in enumerate([messages, messages, messages[count:]], 1):
        Fold(conversation, Run(run)).feed(json.dumps(snapshot(*listed)), run)
    results = [(call.arguments["target"], call.result) for call in conversation.calls.values()]
    assert results == [(str(number), str(number)) for number in range(count)]
    assert len(compared) < 25 * 3 * count
