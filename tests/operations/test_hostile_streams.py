"""Whatever an agent sends stops only its own run, and what came before is kept."""

import gzip
import itertools
import json
import threading
import zlib

import psutil
import pytest

from tests.support.agent import Plain
from tests.support.client import codes
from tests.support.server import Console
from tests.support.streams import (
    FINISHED,
    STARTED,
    asking_for,
    obedient,
    paused,
    proposes,
    question,
    reports,
    says,
    snapshot,
)
from tests.support.waiting import eventually

from .rig import errors_of

MEGABYTE = 1024 * 1024
BEFORE = [STARTED, *proposes("a"), reports("a")]


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory):
    """The real limits, but for two that would take minutes to reach."""
    settings = {"CONSOLE_MAX_RUN_CPU_SECONDS": 2, "CONSOLE_MAX_RUN_BYTES": 30 * MEGABYTE}
    with Console(tmp_path_factory.mktemp("hostile"), **settings) as console:
        yield console


@pytest.fixture(autouse=True)
def memory_stays_capped(console):
    process, peak, done = psutil.Process(console.process.pid), [0], threading.Event()

    def watch():
        while not done.wait(0.02):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch).start()
    yield
    done.set()
    assert peak[0] < 600 * MEGABYTE


def wire(*events):
    return b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in events)


def endless(piece):
    return itertools.repeat(piece)


def delta(*operations):
    return {"type": "STATE_DELTA", "delta": list(operations)}


def endless_copying():
    """Each operation copies and measures a large state, so this is slow however well the console is written."""
    state = {"type": "STATE_SNAPSHOT", "snapshot": {"a": [0] * 100_000}}
    return [state, delta(*[{"op": "copy", "from": "/a", "path": "/b"}] * 50_000)]


HOSTILE = {
    "an endless line": (lambda: itertools.chain([b"data: "], endless(b"x" * 65536)), "one event is larger than"),
    "endless comments": (lambda: endless(b":" + b"x" * 65536 + b"\n"), "the run is larger than"),
    "endless blank lines": (lambda: endless(b"\n" * 65536), "processor time"),
    "endless tiny events": (lambda: endless(wire({"type": "X"}) * 4000), "processor time"),
    "an endless message": (lambda: endless(wire(says("x" * 60_000, "m")[1])), "the run "),
    "deep nesting": (lambda: [b"data: " + b"[" * 100_000 + b"\n\n"], "nested more than 100 levels"),
    "a swarm of values": (lambda: [b"data: " + b"[{," * 3 * 10**6 + b"\n\n"], "more than 8,000,000 JSON values"),
    "a snapshot of countless messages": (
        lambda: [snapshot(*[{"role": "user", "content": "x"}] * 21_000)],
        "one event ",
    ),
    "a delta that takes for ever": (endless_copying, "one event took more than 1 seconds"),
    "a state that doubles": (
        lambda: [
            {"type": "STATE_SNAPSHOT", "snapshot": {"a": ["x" * 10_000]}},
            delta(*[{"op": "copy", "from": "/a", "path": "/a/-"}] * 60),
        ],
        "the state is larger than",
    ),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_stream_is_stopped_with_what_came_before_it_kept(play, name):
    steps, limit = HOSTILE[name]
    stored = threading.Event()
    thread, _ = play(itertools.chain(BEFORE, [stored], steps()))
    eventually(lambda: thread.rows("tool-calls"))
    stored.set()
    (error,) = errors_of(thread)
    assert limit in error
    assert (thread.status, thread.chips) == ("idle", [("a", "executed")])
    assert "run_failed" in thread.findings


def test_other_threads_go_on_while_several_folds_are_stuck(root, play, scripted):
    stuck = [play([*BEFORE, *endless_copying()])[0] for _ in range(5)]
    thread = root.start(root.register(scripted(always=obedient).url), "a")
    thread.submit("approve")
    assert thread.chips == [("a", "executed")]
    assert all("one event took" in errors_of(each)[0] for each in stuck)


def test_a_schema_that_takes_for_ever_refuses_the_answer_and_leaves_cancel_open(root, play):
    thread, _ = play([STARTED, paused(question({"type": "string", "pattern": "^(a+)+$"}))], [STARTED, FINISHED])
    reply = root.request(*thread.submission({"action": "respond", "payload": "a" * 60 + "!"}))
    assert (reply.status_code, codes(reply)) == (400, ["invalid_payload"])
    assert "takes more than 5 seconds" in reply.text
    assert thread.submit("cancel")["status"] == "idle"


def test_output_on_which_the_refusal_pattern_takes_for_ever_counts_as_no_refusal(play):
    resumed = [STARTED, reports("a", "x" * 80 + "!"), FINISHED]
    thread, _ = play(asking_for("a"), resumed, refusal_pattern=r"^(x|xx|\w)+$")
    thread.submit("reject")
    assert (thread.chips, thread.findings) == ([("a", "unconfirmed")], {"result_after_rejection"})


def compressed(body, encoding="gzip"):
    return Plain(200, body, {"Content-Type": "text/event-stream", "Content-Encoding": encoding})


@pytest.mark.parametrize(("compress", "encoding"), [(gzip.compress, "gzip"), (zlib.compress, "deflate")])
def test_a_compressed_reply_is_read(play, compress, encoding):
    thread, _ = play(compressed(compress(wire(*asking_for("a"))), encoding))
    assert thread.status == "waiting"


def test_a_compressed_reply_is_measured_on_the_wire_too(play):
    thread, _ = play(compressed(gzip.compress(wire(*BEFORE)) + bytes(31 * MEGABYTE)))
    assert errors_of(thread) == ["the run is larger than 31,457,280 bytes"]


def test_a_compressed_reply_is_measured_as_it_inflates(play):
    packer = zlib.compressobj(wbits=31)
    opening = packer.compress(wire(*BEFORE) + b"data: ") + packer.flush(zlib.Z_FULL_FLUSH)
    megabyte = packer.compress(b"x" * MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH)
    thread, _ = play(compressed(opening + megabyte * 2000))
    assert errors_of(thread) == ["one event is larger than 10,485,760 bytes"]
    assert thread.chips == [("a", "executed")]


def test_a_reply_in_an_unknown_compression_says_so(play):
    thread, _ = play(compressed(b"not what it claims", "br"))
    assert errors_of(thread) == ["the reply is compressed in a way that the console cannot read"]


def test_silence_and_endless_chatter_each_end_a_run(tmp_path, scripted):
    def chatter():
        while not threading.Event().wait(0.05):
            yield b": still here\n\n"

    with Console(tmp_path, CONSOLE_SILENCE_SECONDS=2, CONSOLE_MAX_RUN_SECONDS=5) as console:
        replies = [[*BEFORE, threading.Event(), FINISHED], itertools.chain(BEFORE, chatter())]
        silent, chatty = [console.admin.start(console.admin.register(scripted(reply).url)) for reply in replies]
        assert errors_of(silent) == ["the agent was silent for 2 seconds"]
        assert errors_of(chatty) == ["the run took more than 5 seconds"]
        assert silent.chips == chatty.chips == [("a", "executed")]
