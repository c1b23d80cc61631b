"""Results and errors that are longer than a receipt."""

import pytest

from tests.gateway.chat import Chat, results
from tests.support.streams import FINISHED, STARTED, answering, asking_for, calling, reports, snapshot

from .support import GUARDED, SILENT, Grant, running

START = "x" * 100_000
WHOLE = START + " and its end"
NOTED = "[Approval Console] This call ran. Its result was cut, and only this much is known:\n" + START
UNREPORTED = "[Approval Console] This call ran. The agent did not report its result."
FAILED = "[Approval Console] This call failed. It may have had effects."
REFUSED = "[Approval Guard] deploy did not run: Its approval has already been used."


def shown(thread):
    thread.rested()
    [call] = thread.rows("tool-calls")
    return call["result"], call["result_cut"]


def reporting(result):
    return [STARTED, reports("a", result), FINISHED]


@pytest.mark.parametrize(
    ("receipt", "reply", "in_rest", "in_history"),
    [
        ({"result": WHOLE}, reporting(WHOLE), (WHOLE, False), WHOLE),
        ({"result": START}, reporting(WHOLE), (WHOLE, False), WHOLE),
        ({"result": WHOLE}, SILENT, (START, True), NOTED),
        ({"result": WHOLE, "cut": False}, SILENT, (START, True), NOTED),
        ({"result": START}, reporting(REFUSED), (START, True), NOTED),
        ({"result": START, "cut": False}, SILENT, (START, False), START),
        ({"result": "x", "cut": True}, reporting("xy"), ("xy", False), "xy"),
        ({"result": WHOLE, "status": "failed"}, reporting(WHOLE), (WHOLE, False), FAILED),
        ({"result": WHOLE, "status": "failed"}, reporting("It failed."), (START, True), FAILED),
        ({"result": WHOLE, "status": "failed"}, SILENT, (START, True), FAILED),
    ],
    ids=lambda value: "",
)
def test_a_cut_receipt_says_so_and_gives_way_to_the_whole_result(
    console, scripted, receipt, reply, in_rest, in_history
):
    def resume(_):
        return running("a", then=reply, **receipt)(Grant(console, agent))

    agent = scripted(asking_for("a"), resume, SILENT, reply_headers=GUARDED)
    chat = Chat(console, agent.url)
    stream = chat.start("go").held()
    chat.thread.submit("approve")
    stream.result()
    in_chat = UNREPORTED if in_history in (NOTED, START) else in_history
    assert (shown(chat.thread), results(chat.messages)) == (in_rest, [("call-a", in_chat)])
    chat.run("And?")
    assert results(agent.requests[-1]["messages"]) == [("call-a", in_history)]


def test_a_cut_result_that_the_agent_repeats_is_still_cut(guarded):
    repeats = [STARTED, snapshot(calling("a"), answering("a", NOTED)), FINISHED]
    thread, _ = guarded(asking_for("a"), running("a", result=WHOLE), repeats)
    thread.submit("approve")
    thread.say("And?")
    assert shown(thread) == (START, True)


@pytest.mark.parametrize(("result", "is_cut"), [(WHOLE, True), (START, False)], ids=["too long", "just fits"])
def test_the_package_marks_only_what_it_has_cut(guard, approve, result, is_cut):
    thread, outcome = approve(guard, guard.protect(lambda: result, name="deploy"), {})
    assert (outcome, shown(thread)) == (result, (START, is_cut))


def test_a_long_error_is_marked_too(guard, approve):
    @guard.protect
    def deploy():
        raise ValueError(WHOLE)

    assert shown(approve(guard, deploy, {})[0]) == (f"ValueError: {WHOLE}"[:100_000], True)
