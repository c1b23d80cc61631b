import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.agui.protocol.stream.sse import Decoder
from approvals.core.limits import LimitExceeded, Limits

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)
ENDINGS = st.sampled_from([b"\n", b"\r", b"\r\n"])
PIECES = st.sampled_from(
    [b"data:", b"data: ", b":", b"id: 1", b"\n", b"\r", b"\r\n", b"\xef\xbb\xbf", "\u2028é🚀".encode(), b"x"]
)


def decode(*chunks, **limits):
    decoder = Decoder(Limits(**limits))
    return [frame for chunk in chunks for frame in decoder.feed(chunk)] + list(decoder.finish())


def split(stream, cuts):
    edges = [0, *sorted(cut % (len(stream) + 1) for cut in cuts), len(stream)]
    return [stream[edges[n] : edges[n + 1]] for n in range(len(edges) - 1)]


@seeded
@given(st.lists(PIECES | st.binary(max_size=3), max_size=40).map(b"".join), st.lists(st.integers(0, 500)))
def test_any_split_of_the_bytes_gives_the_same_frames(stream, cuts):
    assert decode(*split(stream, cuts)) == decode(stream) == decode(*[bytes([byte]) for byte in stream])


@seeded
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n")).filter(str.strip)), ENDINGS)
def test_frames_come_back_as_written_with_any_line_ending(frames, ending):
    assert decode(b"".join(b"data: " + frame.encode() + ending * 2 for frame in frames)) == frames


def test_comments_other_fields_and_a_byte_order_mark_are_ignored():
    assert decode(b"\xef\xbb\xbfdata: a\ndata:b\n: ping\nevent: x\n\n: ping\n\n") == ["a\nb"]


def test_a_last_frame_needs_no_blank_line():
    assert decode(b"data: a\n\ndata: b") == ["a", "b"]


@pytest.mark.parametrize("limit", ["event_bytes", "run_bytes"])
def test_frames_before_a_limit_are_kept(limit):
    frames = Decoder(Limits(**{limit: 30})).feed(b"data: a\n\ndata: " + b"b" * 100 + b"\n\n")
    assert next(frames) == "a"
    with pytest.raises(LimitExceeded, match="30 bytes"):
        next(frames)
