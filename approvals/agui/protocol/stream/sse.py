"""Server-sent events, decoded from bytes so that no character inside the data can end a line."""

from collections.abc import Iterator

from approvals.core.limits import LimitExceeded, Limits, run_too_large

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Decoder:
    """Turns chunks of a stream, split anywhere, into the data of each frame."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._line = bytearray()
        self._data = bytearray()
        self._after_return = False
        self._received = 0

    def feed(self, chunk: bytes) -> Iterator[str]:
        """Yield every whole frame that came before a limit, and only then raise `LimitExceeded`."""
        if not chunk:
            return
        room = self._limits.run_bytes - self._received
        self._received += len(chunk)
        chunk = chunk[:room]
        if self._after_return and chunk.startswith(b"\n"):
            start = 1
        else:
            start = 0
        self._after_return = chunk.endswith(b"\r")
        *lines, rest = chunk[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        for line in lines:
            self._extend(line)
            if frame := self._end_line():
                yield frame
        self._extend(rest)
        if self._received > self._limits.run_bytes:
            raise run_too_large(self._limits)

    def finish(self) -> Iterator[str]:
        """This yields a last frame that the stream ended without closing."""
        if frame := self._end_line() or self._end_line():
            yield frame

    def _extend(self, piece: bytes) -> None:
        self._line += piece
        if len(self._line) + len(self._data) > self._limits.event_bytes:
            raise LimitExceeded(f"one event is larger than {self._limits.event_bytes:,} bytes")

    def _end_line(self) -> str:
        line = bytes(self._line).removeprefix(_BYTE_ORDER_MARK)
        self._line.clear()
        if line:
            field, _, value = line.partition(b":")
            if field == b"data":
                self._data += value.removeprefix(b" ") + b"\n"
            return ""
        frame = self._data[:-1].decode(errors="replace")
        self._data.clear()
        if frame.strip():
            return frame
        return ""
