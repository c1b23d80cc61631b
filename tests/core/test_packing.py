import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.core.packing import Packed
from approvals.core.values import storable

_TRICKY = ['"', "}", "\\", '\\"', "\n", "x" * 300, '{"a":1},' * 200, "0123456789abcdef", '"call-0123456789ab",' * 90]
_PARTS = st.one_of(st.sampled_from(_TRICKY), st.text())


@given(st.lists(_PARTS).map("".join).map(storable), st.data())
def test_any_text_comes_back_exactly_whichever_of_its_pieces_are_stored(text, data):
    packed = Packed.of(text)
    stored = data.draw(st.permutations(packed.texts))[data.draw(st.integers(0, 2)) :]
    written = packed.numbered({piece: number for number, piece in enumerate(stored, 1)}).to_bytes()
    assert Packed.from_bytes(written).text(dict(enumerate(stored, 1))) == text


def test_an_edit_near_the_start_leaves_the_later_pieces_as_they_were():
    messages = [{"id": str(number), "role": "user", "content": f"message {number}"} for number in range(2000)]
    before = Packed.of(json.dumps(messages)).texts
    after = Packed.of(json.dumps([{"id": "new"}, *messages[3:]])).texts
    assert len(before) > 30
    assert len(set(after) - set(before)) <= 3


def test_a_request_shares_the_ids_of_the_snapshot_before_it_however_that_was_spaced():
    messages = [{"id": str(uuid.uuid5(uuid.NAMESPACE_URL, str(number))), "role": "user"} for number in range(2000)]
    snapshot = Packed.of(json.dumps({"type": "MESSAGES_SNAPSHOT", "messages": messages}, indent=1)).texts
    request = Packed.of(json.dumps({"runId": "0123456789abcdef", "messages": messages}, separators=(",", ":"))).texts
    assert sum(map(len, set(request) - set(snapshot))) < len(json.dumps(messages)) / 5


@pytest.mark.parametrize("start", ["", " "])  # so that the search ends inside an escape, and after one
def test_a_text_that_is_longer_than_is_searched_comes_back_exactly(start):
    text = start + json.dumps(["0123456789abcdef", '"' * 3_100_000, "fedcba9876543210", "x" * 300])
    packed = Packed.of(text)
    assert "x" * 300 not in packed.strings
    assert Packed.from_bytes(packed.to_bytes()).text({}) == text


def test_the_tools_that_end_each_request_are_shared():
    tools = [{"description": f"Tool {number}. " * 20} for number in range(3)]
    assert any("Tool 2." in each for each in Packed.of(json.dumps({"messages": [], "tools": tools})).texts)
