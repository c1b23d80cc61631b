import json

import pytest

from tests.support.agent import Plain
from tests.support.streams import FINISHED, STARTED, executing, proposes


def reviewing(allowed, *targets, interrupt_id="pause"):
    value = {
        "action_requests": [{"name": "deploy", "args": {"target": target}} for target in targets],
        "review_configs": [{"action_name": "deploy", "allowed_decisions": allowed}],
    }
    signal = {"type": "CUSTOM", "name": "on_interrupt", "value": json.dumps(value), "rawEvent": {"id": interrupt_id}}
    return [STARTED, *[event for target in targets for event in proposes(target)], signal, FINISHED]


def decisions(agent):
    [entry] = agent.requests[-1]["resume"]
    return entry["payload"]["pause"]["decisions"]


def test_one_interrupt_for_several_calls_is_several_items_and_one_positional_answer(play):
    thread, agent = play(reviewing(["approve", "edit", "reject"], "a", "b", "c"), executing("a", "c"))
    edit = {"action": "approve", "edited_arguments": {"target": "z"}}
    thread.submit("approve", {"action": "reject", "reason": "No"}, edit)
    assert decisions(agent) == [
        {"type": "approve"},
        {"type": "reject", "message": "No"},
        {"type": "edit", "edited_action": {"name": "deploy", "args": {"target": "z"}}},
    ]


@pytest.mark.parametrize(("allowed", "withheld"), [(["approve"], "reject"), (["reject"], "approve")])
def test_a_decision_that_is_not_allowed_is_neither_offered_nor_taken(play, allowed, withheld):
    thread, _ = play(reviewing(allowed, "a"))
    assert withheld not in thread.batch["items"][0]["actions"]
    assert thread.client.refusal(*thread.submission(withheld))[0] == 400


def test_with_no_way_to_refuse_a_cancel_sends_nothing(play):
    thread, agent = play(reviewing(["approve"], "a", "b"))
    assert thread.submit("approve", "cancel")["status"] == "blocked"
    assert (thread.chips, thread.findings) == ([("a", "not_run"), ("b", "cancelled")], {"not_deliverable"})
    assert thread.close()["status"] == "idle"
    assert len(agent.requests) == 1


def test_a_cancel_answers_in_the_tools_place_where_only_that_is_allowed(play):
    def echo(request):
        [decision] = request["resume"][0]["payload"]["pause"]["decisions"]
        assert decision["type"] == "respond"
        return [STARTED, {"type": "TOOL_CALL_RESULT", "toolCallId": "call-a", "content": decision["message"]}, FINISHED]

    thread, _ = play(reviewing(["approve", "respond"], "a"), echo)
    thread.submit("cancel")
    assert (thread.chips, thread.needs_attention) == ([("a", "cancelled")], False)


def test_an_interrupt_with_no_id_is_never_answered(play):
    thread, agent = play(reviewing(["approve", "reject"], "a", interrupt_id=None))
    assert thread.submit("approve")["status"] == "blocked"
    assert len(agent.requests) == 1


def test_two_different_interrupts_with_one_id_are_both_shown(play):
    first, second = reviewing(["approve", "reject"], "a"), reviewing(["approve", "reject"], "b")
    thread, _ = play([*first[:-1], *second[1:-1], second[-2], FINISHED])
    assert [item["arguments"] for item in thread.batch["items"]] == [{"target": "a"}, {"target": "b"}]


def test_closing_sends_nothing_where_there_is_no_way_to_refuse(play):
    thread, agent = play(reviewing(["approve"], "a"), Plain(404))
    thread.submit("approve")
    assert (thread.close()["status"], len(agent.requests)) == ("idle", 2)
