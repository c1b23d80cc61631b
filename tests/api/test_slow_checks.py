"""Checking an answer against an agent's schema holds up nobody else."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from approvals.review.schemas.bounded import TooSlow
from approvals.review.schemas.validation import problems
from tests.support.streams import STARTED, asking_for, executing, paused, question
from tests.support.waiting import eventually

TREE = {"type": "object", "properties": {"size": {"type": "integer"}, "parts": {"items": {"$ref": "#"}}}}


def test_a_vote_goes_through_while_a_keyed_submit_is_being_checked(console, play, root):
    def is_checking():
        return psutil.Process(console.process.pid).children()

    slow, _ = play([STARTED, paused(question({"type": "string", "pattern": "^(a+)+$"}))])
    other, _ = play(asking_for("a"))
    submission, _ = slow.submission({"action": "respond", "payload": "a" * 60 + "!"}), other.batch
    with ThreadPoolExecutor(1) as pool:
        refused = pool.submit(root.request, *submission, Idempotency_Key="slow")
        (checker,) = eventually(is_checking, "the check to begin")
        checker.suspend()
        other.vote(0, "approve")
        assert checker.is_running()
        checker.kill()
        assert refused.result().status_code == 400


def test_a_keyed_submit_is_answered_again_though_its_batch_is_no_longer_open(play, root):
    thread, agent = play([STARTED, paused(question(TREE))], executing())
    submission = thread.submission({"action": "respond", "payload": {"size": 1}})
    first, again = [root.request(*submission, Idempotency_Key=thread.id) for _ in range(2)]
    assert (again.status_code, again.json(), thread.status, len(agent.requests)) == (202, first.json(), "idle", 2)


@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}], ids=str)
def test_a_local_reference_is_checked_at_once_and_a_bomb_of_them_is_given_up(draft):
    assert [path for path, _ in problems(TREE | draft, {"parts": [{"size": "big"}]}, steps=2000)] == [
        ["parts", 0, "size"]
    ]
    levels = {str(level): {"allOf": [{"$ref": f"#/definitions/{level + 1}"}] * 2} for level in range(40)}
    bomb = {
        "definitions": levels | {"40": {}},
        "properties": {"a": {"$ref": "#"}},
        "allOf": [{"$ref": "#/definitions/0"}],
    }
    with pytest.raises(TooSlow):
        problems(bomb | draft, {"a": {}}, steps=2000)


def test_a_long_value_or_a_nested_draft_is_left_to_the_subprocess():
    for schema, value in [(TREE, {"size": "x" * 400_000}), ({"const": {"$schema": "u"}}, {"$schema": "u"})]:
        with pytest.raises(TooSlow):
            problems(schema, value, steps=2000)
    assert problems({"const": {"$schema": "u"}}, {"$schema": "u"}) == []
