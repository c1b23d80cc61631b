"""Interrupts whose answer the agent's author defined, and LangGraph's `allowed_decisions`."""

import pytest

from tests.support.agent import Plain

from .trial import edit, reject, respond

TEMPLATED = {
    "answer_templates": {
        "approve": {"approved": True},
        "reject": {"approved": False, "reason": "{{reason}}"},
        "edit": {"approved": True, "editedArgs": "{{arguments}}"},
    },
    "refusal_pattern": "^not deployed",
}
AUTHORED = pytest.mark.parametrize(
    "route", ["langgraph-0.0.47/raw", "langgraph-0.0.47/raw-event", "strands-1.0.2/hook"]
)


@AUTHORED
def test_without_templates_it_is_a_question_that_shows_its_value(trial, route):
    thread = trial(route, "a b")
    items = thread.batch["items"]
    assert [item["kind"] for item in items] == ["question", "question"]
    assert [item["facts"].get("args", item["facts"]) for item in items] == [{"target": "a"}, {"target": "b"}]
    assert thread.client.refusal(*thread.submission("approve", "approve"))[0] == 400

    thread.see_through(respond({"approved": True}), "cancel")
    assert (thread.ran(), thread.chips) == (["a"], [("a", "executed"), ("b", "unconfirmed")])


@AUTHORED
def test_with_templates_it_is_an_approval_of_its_call(trial, route):
    thread = trial(route, "a b c", **TEMPLATED)
    assert [(item["kind"], item["tool"]) for item in thread.batch["items"]] == [("approval", "deploy")] * 3
    thread.see_through("approve", reject("Not on a Friday"), "cancel")
    assert thread.chips == [("a", "executed"), ("b", "rejected"), ("c", "cancelled")]
    assert "Not on a Friday" in thread.host.prompt()
    assert not thread.needs_attention

    thread.say("deploy d")
    thread.see_through(edit(target="z"))
    assert thread.ran() == ["a", "z"]


def test_a_close_sends_no_answer_whose_reply_could_pass_for_a_result(trial, scripted):
    thread = trial("strands-1.0.2/hook", "a", answer_templates=TEMPLATED["answer_templates"])
    thread.point_at(scripted(Plain(404)).url)
    thread.submit("approve")
    thread.point_at(thread.url)
    thread.close()
    assert (thread.chips, thread.ran()) == ([("a", "not_run")], [])
    assert thread.say("Hello?")["status"] == "blocked"


@pytest.mark.parametrize(("path", "editable"), [("no-edit", False), ("no-edit-per-call", False), ("edit-only", True)])
def test_langgraph_is_answered_within_its_allowed_decisions(trial, path, editable):
    thread = trial(f"langgraph-0.0.47/{path}", "a b")
    assert [item["editable"] for item in thread.batch["items"]] == [editable] * 2
    thread.see_through("approve", "cancel")
    assert (thread.chips, thread.needs_attention) == ([("a", "executed"), ("b", "cancelled")], False)
