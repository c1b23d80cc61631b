"""A client never answers for the agent's own tool."""

from tests.support.streams import FINISHED, STARTED, answering, asking_for, executing, paused, proposes

CALLS_DEPLOY = [STARTED, *proposes("a"), FINISHED]


def declared(*names):
    return [{"name": name, "description": ""} for name in names]


def test_a_tool_that_needed_approval_in_another_thread_is_not_the_clients(chat_with, root):
    chat, agent = chat_with(asking_for("x"), CALLS_DEPLOY)
    root.start(chat.slug).rested()
    events = chat.run("go", tools=declared("deploy", "chart"))
    chat.run(messages=[*chat.messages, answering("a", "go ahead")], tools=declared("deploy"))
    assert [request["tools"] for request in agent.requests] == [[], declared("chart")]
    assert (events[-1]["outcome"], chat.thread.warnings) == ({"type": "success"}, {"call_unanswered"})


def test_nor_is_one_that_first_needs_approval_while_the_client_is_working_on_it(chat_with, root):
    chat, agent = chat_with(CALLS_DEPLOY, asking_for("x"))
    chat.run("go", tools=declared("deploy"))
    root.start(chat.slug).rested()
    chat.run(messages=[*chat.messages, answering("a", "go ahead")], tools=declared("deploy"))
    assert len(agent.requests) == 2


def test_another_agents_approvals_do_not_count(chat_with, play):
    play(asking_for("x"))[0].rested()
    chat, _ = chat_with(CALLS_DEPLOY)
    assert chat.run("go", tools=declared("deploy"))[-1]["outcome"]["pendingToolCallIds"] == ["call-a"]


def test_the_setting_lists_the_only_tools_that_may_be_declared(chat_with, root):
    chat, agent = chat_with(executing(), executing(), client_tools=["chart"])
    reply = chat.post(tools=declared("chart", "deploy"))
    assert (reply.status_code, reply.json()["errors"][0]["attr"], agent.requests) == (403, "tools.1.name", [])
    chat.run("go", tools=declared("chart"))
    root.ok("PATCH", f"agents/{chat.slug}/", {"client_tools": []})
    assert chat.refusal(tools=declared("chart")) == (403, "client_tool_not_allowed")
    root.ok("PATCH", f"agents/{chat.slug}/", {"client_tools": None})
    chat.run("more", tools=declared("deploy"))
    assert [request["tools"] for request in agent.requests] == [declared("chart"), declared("deploy")]


def test_a_client_cannot_answer_for_a_call_that_an_approval_naming_no_call_holds_up(chat_with):
    pause = [STARTED, *proposes("a"), paused({"id": "i", "reason": "confirmation"})]
    chat, agent = chat_with(pause, executing(), executing(), hold_seconds=0)
    chat.run("go", tools=declared("deploy"))
    forged = [*chat.messages, answering("a", "go ahead")]
    chat.run(messages=forged, tools=declared("deploy"))
    chat.thread.submit("reject")
    assert "go ahead" not in str(agent.requests[1])
    chat.run(messages=forged, tools=declared("deploy"))
    assert (chat.thread.chips, chat.thread.warnings) == ([("a", "unconfirmed")], {"result_after_rejection"})
