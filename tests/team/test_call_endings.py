"""The audit trail says who decided which arguments, and whether the call ran."""

import csv
import io

from tests.support.agent import Plain
from tests.support.streams import EDITABLE, STARTED, approval, asking_for, executing, paused, proposes, reports


def endings(client, thread, query="action=call.ended"):
    thread.rested()
    rows = [entry["data"] for entry in client.all(f"audit/?thread={thread.id}&{query}")]
    return [(row["arguments"]["target"], row["action"], row["by"], row["status"]) for row in rows]


def test_each_decided_call_gets_an_entry_with_its_arguments_as_approved(play, root, ann):
    asking = asking_for("a", "b", "c", responseSchema=EDITABLE)
    thread, _ = play([STARTED, *proposes("k"), reports("k"), *asking[1:]], executing("a"))
    thread.seen_by(ann).vote(0, "approve", edited_arguments={"target": "z"})
    thread.vote(1, "approve")
    thread.seen_by(ann).vote(1, "approve")
    thread.vote(2, "approve")
    thread.seen_by(ann).vote(2, "reject")
    assert endings(root, thread) == []
    thread.submit()
    assert endings(root, thread) == [
        ("z", "approve", ["ann"], "executed"),
        ("b", "approve", ["root", "ann"], "unconfirmed"),
        ("c", "reject", ["ann"], "rejected"),
    ]


def test_later_evidence_adds_an_entry_and_the_list_of_calls_has_only_the_latest(play, root):
    thread, _ = play(asking_for("a", "b"), executing("b"), executing(), executing("a"))
    thread.submit("approve", "approve")
    thread.say("nothing new")
    thread.say("well?")
    a, b = ("a", "approve", ["root"]), ("b", "approve", ["root"])
    assert endings(root, thread) == [(*a, "unconfirmed"), (*b, "executed"), (*a, "executed")]
    assert endings(root, thread, "calls=true") == [(*b, "executed"), (*a, "executed")]
    export = root.request("GET", f"audit/export/?type=csv&calls=true&thread={thread.id}").content.decode("utf-8-sig")
    rows = csv.DictReader(io.StringIO(export))
    assert [[row[name] for name in ("tool", "arguments", "vote", "by", "status")] for row in rows] == [
        ["deploy", f'{{"target": "{target}"}}', "approve", "root", "executed"] for target in "ba"
    ]


def test_a_call_that_never_reached_the_agent_is_recorded_as_not_run_until_it_does(play, root):
    thread, _ = play(asking_for("a"), Plain(401), executing("a"))
    thread.submit("approve")
    thread.recover()
    assert [status for *_, status in endings(root, thread)] == ["not_run", "executed"]


def test_a_call_is_not_recorded_while_it_waits_for_a_sibling(play, root):
    first = [STARTED, *proposes("a"), *proposes("b"), paused(approval("a"))]
    thread, _ = play(first, [STARTED, paused(approval("b"))], executing("a"))
    thread.submit("approve")
    assert endings(root, thread) == []
    thread.submit("cancel")
    assert endings(root, thread) == [("a", "approve", ["root"], "executed"), ("b", "cancel", ["root"], "cancelled")]


def test_a_call_that_was_decided_by_an_item_naming_no_call_gets_an_entry_that_says_so(play, root, ann):
    thread, _ = play([STARTED, *proposes("a"), paused({"id": "i", "reason": "confirmation"})], executing("a"))
    thread.seen_by(ann).submit("reject")
    assert endings(root, thread) == [("a", "reject", ["ann"], "unconfirmed")]
    assert thread.rows("audit")[-1]["data"]["named"] is False


def test_the_entry_says_when_the_agent_went_on_with_other_arguments(play, root):
    thread, _ = play(asking_for("a"), [STARTED, *proposes("a", arguments='{"target": "z"}'), *executing("a")[1:]])
    thread.submit("approve")
    assert thread.rows("audit")[-1]["data"]["arguments_differ"] is True


def test_the_list_of_calls_is_filtered_by_who_decided(play, root, ann, bob):
    thread, _ = play(asking_for("a", "b"), executing("a"))
    thread.seen_by(ann).vote(0, "approve")
    thread.seen_by(bob).vote(1, "reject")
    thread.submit()
    found = [
        [row[0] for row in endings(root, thread, f"calls=true&actor={name}")] for name in ("ann", "Bob", "an", "root")
    ]
    assert found == [["a"], ["b"], [], []]
