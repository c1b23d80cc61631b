"""`answer_templates`, for agents that no release in the interop tests stands for."""

from tests.support.streams import STARTED, asking_for, executing, paused, proposes, question

CALL = {"callId": "{{call_id}}", "name": "{{tool}}", "arguments": "{{arguments}}"}
ECHO = {"approve": {"approved": True, "toolCall": CALL}, "reject": {"approved": False, "toolCall": CALL}}
WORDS = {"approve": "yes", "reject": "no: {{reason}}"}


def payloads(agent):
    return [entry.get("payload", entry["status"]) for entry in agent.requests[-1]["resume"]]


def authored(value, interrupt_id="own"):
    return {"id": interrupt_id, "reason": "custom", "value": value}


def test_a_server_that_needs_the_call_echoed_gets_it(play):
    thread, agent = play(asking_for("a", "b"), executing("a"), answer_templates=ECHO)
    thread.submit("approve", "reject")
    assert payloads(agent) == [
        {"approved": True, "toolCall": {"callId": "call-a", "name": "deploy", "arguments": {"target": "a"}}},
        {"approved": False, "toolCall": {"callId": "call-b", "name": "deploy", "arguments": {"target": "b"}}},
    ]


def test_a_placeholder_in_an_argument_or_a_reason_stays_text(play):
    thread, agent = play(
        asking_for("{{reason}}"), executing(), answer_templates=ECHO | {"reject": ["{{reason}}", CALL]}
    )
    thread.submit({"action": "reject", "reason": '"{{tool}}'})
    [[reason, call]] = payloads(agent)
    assert (reason, call["arguments"]) == ('"{{tool}}', {"target": "{{reason}}"})


def test_an_interrupt_that_could_be_about_either_call_is_tied_to_neither(play):
    run = [STARTED, *proposes("a"), *proposes("b"), paused(authored("Go ahead?"))]
    thread, agent = play(run, executing(), answer_templates=WORDS)
    assert [(item["kind"], item["tool"], item["facts"]) for item in thread.batch["items"]] == [
        ("approval", None, "Go ahead?")
    ]
    thread.submit({"action": "reject", "reason": "Not now"})
    assert payloads(agent) == ["no: Not now"]


def test_an_interrupt_is_tied_to_the_call_whose_arguments_it_quotes(play):
    run = [STARTED, *proposes("a"), *proposes("b"), paused(authored({"check": {"target": "b"}}))]
    thread, _ = play(run, answer_templates=WORDS)
    assert thread.batch["items"][0]["arguments"] == {"target": "b"}


def test_a_question_with_a_schema_stays_a_question(play):
    thread, _ = play([STARTED, paused(question({"type": "integer"}))], answer_templates=WORDS)
    assert thread.batch["items"][0]["kind"] == "question"
