import json

from hypothesis import given
from hypothesis import strategies as st

from approvals.core.packing import Packed
from approvals.core.values import storable

_PARTS = st.one_of(st.sampled_from(['"', "}", "\\", '\\"', "\n", "x" * 300, '{"a":1},' * 200]), st.text())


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
