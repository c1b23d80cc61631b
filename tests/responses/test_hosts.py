"""Agents that speak the Responses API, as scripts."""

import json

import pytest

from tests.gateway.chat import Chat, results, texts
from tests.support.agent import Plain
from tests.support.streams import asking_for

from .streams import asking, failing, function_call, mcp_call, message, output, request, response


def kinds(body):
    return [item.get("role") or item["type"] for item in body["input"]]


def verdicts(body):
    return {item["approval_request_id"]: item["approve"] for item in body["input"] if "approve" in item}


def said(thread):
    return [each["content"] for each in thread.client.all(f"threads/{thread.id}/messages/") if each["content"]]


def test_a_mixed_batch_is_one_chained_resume_and_the_next_turn_is_not_chained(host):
    resumed = response(output("a"), output("b", "Error: Tool call invocation was rejected by user."), message("Done."))
    thread, server = host(asking("a", "b", "c", agent_session_id="box"), resumed, response(message("Bye.")))
    assert [item["editable"] for item in thread.batch["items"]] == [False] * 3
    thread.submit({"action": "approve", "reason": "Fine."}, {"action": "reject", "reason": "Not b."}, "cancel")
    assert (thread.chips, thread.findings) == ([("a", "executed"), ("b", "rejected"), ("c", "cancelled")], set())
    thread.say("thanks")

    _, resume, next_turn = server.requests
    assert (resume["previous_response_id"], [item.get("reason") for item in resume["input"]]) == (
        "resp_1",
        [None, "Not b.", None],
    )
    assert verdicts(resume) == {"mcpr_a": True, "mcpr_b": False, "mcpr_c": False}
    assert kinds(next_turn) == ["user", *["function_call"] * 3, *["function_call_output"] * 3, "assistant", "user"]
    assert ("previous_response_id" in next_turn, next_turn["agent_session_id"]) == (False, "box")
    assert json.loads(thread.client.all(f"threads/{thread.id}/events/")[0]["data"])["type"] == "response.created"


@pytest.mark.parametrize(
    ("vote", "reported", "is_chained"),
    [("approve", [output("a")], True), ("approve", [], False), ("reject", [], True)],
    ids=["reported", "silent", "rejected"],
)
def test_a_second_resume_is_never_chained_through_an_approval_with_no_output(host, vote, reported, is_chained):
    thread, server = host(asking("a"), asking("b", before=reported, id="resp_2"), response(output("b")))
    thread.submit(vote)
    thread.submit("approve")
    last = server.requests[2]
    assert (last.get("previous_response_id"), verdicts(last)) == ("resp_2" if is_chained else None, {"mcpr_b": True})
    if not is_chained:
        history = ["user", "function_call", "function_call_output", "function_call"]
        assert kinds(last) == [*history, "mcp_approval_request", "mcp_approval_response"]
        assert thread.chips == [("a", "unconfirmed"), ("b", "executed")]


def test_equal_calls_pair_off_with_their_requests_in_order(host):
    second = {"id": "fc_2", "call_id": "call_2"}
    asks = response(function_call("a"), function_call("a") | second, request("a"), request("a", id="mcpr_2"))
    thread, server = host(asks, response(output("a") | second))
    thread.submit("reject", "approve")
    assert (verdicts(server.requests[1]), thread.chips) == (
        {"mcpr_a": False, "mcpr_2": True},
        [("a", "rejected"), ("a", "executed")],
    )


def test_openais_own_shapes(host):
    failure = {"type": "mcp_tool_execution_error", "content": "No such target."}
    reports = [mcp_call("a", output="done", status="completed"), mcp_call("b", error=failure, status="failed")]
    listed = {"type": "mcp_list_tools", "id": "list", "server_label": "fleet", "tools": []}
    asks = [*response(listed, *(request(each, "fleet") for each in "abc"), store=False), b"data: [DONE]\n\n"]
    thread, server = host(asks, response(*reports, mcp_call("c", status="calling")))
    assert thread.batch["items"][0]["message"] == 'This tool is on the MCP server "fleet".'
    thread.submit("approve", "approve", "approve")
    assert thread.chips == [("a", "executed"), ("b", "failed"), ("c", "unconfirmed")]
    assert thread.findings == {"tool_failed", "approval_unconfirmed"}
    assert kinds(server.requests[1]) == ["user", *["mcp_approval_request"] * 3, *["mcp_approval_response"] * 3]


def test_a_host_that_sends_only_its_final_event_is_read(host):
    thread, _ = host(asking("a", before=[message("May I?")])[-1:])
    assert (thread.chips, said(thread)) == ([("a", "waiting")], ["go", "May I?"])


def test_a_call_that_runs_with_other_arguments_or_after_a_no_is_a_warning(host):
    changed = mcp_call("z", approval_request_id="mcpr_a", output="done")
    thread, _ = host(response(request("a"), request("b")), response(changed, mcp_call("b", output="done")))
    thread.submit("approve", "reject")
    assert thread.warnings >= {"arguments_differ", "result_after_rejection"}


@pytest.mark.parametrize(
    ("reply", "status", "warning", "words"),
    [
        (failing("The model is down."), "idle", "run_failed", "The model is down"),
        (
            response(ending="incomplete", incomplete_details={"reason": "content_filter"}),
            "idle",
            "run_failed",
            "content_filter",
        ),
        ([{"type": "error", "message": "Slow down.", "code": "rate_limit"}], "idle", "run_failed", "Slow down"),
        (response(message("Work"))[:-1], "blocked", "delivery_unknown", "may or may not have run"),
        (response({"type": "teleport_call", "id": "1"}), "idle", "outcome_unknown", "teleport_call"),
    ],
    ids=["failed", "incomplete", "error", "cut", "unknown"],
)
def test_a_resume_that_ends_badly_leaves_a_doubt_and_is_not_sent_again(host, reply, status, warning, words):
    thread, server = host(asking("a"), reply, response(message("Yes?")))
    assert (thread.submit("approve")["status"], thread.chips) == (status, [("a", "unconfirmed")])
    assert any(words in row["message"] for row in thread.rows("findings") if row["code"] == warning)
    if status == "blocked":
        assert thread.batch["recovery"] is None
        thread.close()
    thread.say("And now?")
    assert [verdicts(body) for body in server.requests] == [{}, {"mcpr_a": True}, {}]


def test_an_incomplete_response_opens_no_batch(host):
    thread, _ = host(asking("a", ending="incomplete"))
    assert (thread.status, thread.rows("batches"), thread.warnings) == ("idle", [], {"run_failed"})


def test_an_unknown_item_beside_a_pause_is_a_warning(host):
    thread, _ = host(asking("a", before=[{"type": "teleport_call", "id": "1"}]))
    assert (thread.status, thread.warnings) == ("waiting", {"outcome_unknown"})


@pytest.mark.parametrize("ending", ["completed", "incomplete"])
def test_a_request_for_consent_shows_its_link(host, ending):
    consent = {
        "type": "oauth_consent_request",
        "id": "1",
        "server_label": "mail",
        "consent_link": "https://id.example/c",
    }
    thread, _ = host(response(consent, ending=ending))
    [finding] = thread.rows("findings") if thread.status == "idle" else []
    assert (finding["code"], said(thread)) == ("consent_needed", ["go"])
    assert "sign in to mail. It gives this link: https://id.example/c" in finding["message"]


@pytest.mark.parametrize(
    "reply",
    [
        failing("Cannot find an existing agent session for previous_response_id=resp_1."),
        Plain(400, b'{"error": {"message": "Not found.", "code": "previous_response_not_found"}}'),
    ],
    ids=["foundry", "openai"],
)
def test_a_host_that_has_forgotten_the_pause_is_asked_again(host, reply):
    again = response(function_call("a") | {"call_id": "call_2"}, request("a", id="mcpr_2"), id="resp_2")
    thread, server = host(asking("a"), reply, again, response(output("a") | {"call_id": "call_2"}))
    thread.submit("approve")
    assert (thread.batch["stall"], thread.chips) == ("forgotten", [("a", "not_run")])
    assert thread.recover()["status"] == "waiting"
    thread.submit("approve")
    assert [body.get("previous_response_id") for body in server.requests] == [None, "resp_1", None, "resp_2"]
    assert thread.chips[-1] == ("a", "executed")


def test_a_resume_that_was_turned_away_is_sent_again_unchanged(host):
    thread, server = host(asking("a"), Plain(429), response(output("a")))
    thread.submit("approve")
    thread.recover()
    assert (server.requests[1], thread.chips) == (server.requests[2], [("a", "executed")])


def test_request_fields_go_with_each_request_and_their_secrets_are_never_stored(host, root):
    tools = [{"type": "mcp", "server_label": "fleet", "headers": {"X-Key": "Bearer s3cr3t-word"}}]
    fields = {"model": "m", "tools": tools}
    thread, server = host(asking("a", tools=tools), Plain(400, b"Bad key s3cr3t-word"), request_fields=fields)
    thread.submit("approve")
    assert [{name: body[name] for name in fields} for body in server.requests] == [fields, fields]
    agent = root.get(f"agents/{thread.now()['agent']}/")
    runs = [root.get(f"runs/{run['id']}/") for run in thread.rows("runs")]
    shown = [agent, runs, root.all(f"threads/{thread.id}/events/"), root.all(f"audit/?agent={agent['slug']}")]
    assert (agent["protocol"], agent["has_request_fields"], "s3cr3t" in json.dumps(shown)) == ("responses", True, False)


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"request_fields": {"conversation": "c"}}, "request_fields"),
        ({"request_fields": ["model"]}, "request_fields"),
        ({"request_fields": {"model": "m"}, "protocol": "ag-ui"}, "request_fields"),
        ({"dialect": "mastra"}, "dialect"),
        ({"protocol": "grpc"}, "protocol"),
    ],
    ids=str,
)
def test_a_setting_that_cannot_work_is_refused(root, settings, field):
    reply = root.request("POST", "agents/", {"slug": "refused", "url": "http://127.0.0.1:9/responses/", **settings})
    assert (reply.status_code, reply.json()["errors"][0]["attr"]) == (400, field)


def test_the_url_chooses_only_at_registration(root, scripted):
    server = scripted(asking_for("a"))
    slug = root.register(f"{server.url}responses", protocol="ag-ui")
    assert root.ok("PATCH", f"agents/{slug}/", {"url": f"{server.url}other/responses"})["protocol"] == "ag-ui"
    assert root.start(slug).chips == [("a", "waiting")]


def test_apply_fills_in_request_fields_and_a_second_run_changes_nothing(console, root, tmp_path):
    (file := tmp_path / "agents.toml").write_text(
        '[agents.applied-host]\nurl = "http://127.0.0.1:9/responses"\n'
        'request_fields = {tools = [{authorization = "${HOME}"}]}'
    )
    first, second = (console.shell(f"call_command('apply', '{file}')") for _ in range(2))
    assert ("request_fields: tools" in first, "applied-host" in second) == (True, False)
    assert root.get("agents/applied-host/")["protocol"] == "responses"


def test_a_chat_reaches_it_through_the_gateway(console, scripted):
    server = scripted(
        asking("a", before=[message("One\nmoment.")]), response(output("a", "deployed"), message("Done."))
    )
    chat = Chat(console, f"{server.url}responses", rules=[{"name": "All", "tool": "deploy", "then": "approve"}])
    events = chat.run("deploy a")
    assert [each["delta"] for each in events if each["type"] == "TEXT_MESSAGE_CONTENT"] == ["One\n", "moment.", "Done."]
    assert (texts(chat.messages), results(chat.messages)) == (
        ["deploy a", "One\nmoment.", "Done."],
        [("call_a", "deployed")],
    )


def test_once_a_resume_was_not_chained_no_later_one_of_the_turn_is(host):
    thread, server = host(asking("a"), asking("b"), asking("c"), response(), asking("d"), response())
    for vote in ("approve", "reject", "approve"):
        thread.submit(vote)
    thread.say("And d?")
    thread.submit("approve")
    assert ["previous_response_id" in body for body in server.requests] == [False, True, False, False, False, True]


def test_hiding_credentials_never_changes_what_is_decided(host):
    tools = [{"type": "mcp", "headers": {"X-Stage": "production", "Cookie": "sid=s3cr3t; é=1"}}]
    rules = [{"name": "Safe", "tool": "deploy", "when": "args.target != 'production'", "then": "approve"}]
    replies = asking("production", tools=tools), failing("Bad cookie sid=s3cr3t; é=1")
    thread, _ = host(*replies, request_fields={"tools": tools}, rules=rules)
    assert thread.chips == [("production", "waiting")]
    thread.submit("reject")
    assert "s3cr3t" not in json.dumps([thread.client.all(f"threads/{thread.id}/events/"), thread.rows("findings")])


def test_a_request_that_is_only_begun_or_names_no_tool_is_a_warning(host):
    begun = {"type": "response.output_item.added", "output_index": 0, "item": request("a")}
    for reply in ([begun, *response()], response(request("a", name=None))):
        thread, _ = host(reply)
        assert (thread.status, thread.warnings) == ("idle", {"outcome_unknown"})


def test_an_approved_call_that_the_agent_does_not_make_again_stays_a_warning(host):
    thread, _ = host(asking("a", "b"), failing("Cannot find an existing agent session."), response(message("Done.")))
    thread.submit("approve", "reject")
    thread.recover()
    assert (thread.chips, thread.warnings) == ([("a", "not_run"), ("b", "rejected")], {"approval_unconfirmed"})


def test_another_host_is_not_given_the_first_ones_sandbox(host, root, scripted):
    thread, _ = host(response(agent_session_id="box"))
    other = scripted(response())
    root.ok("PATCH", f"agents/{thread.rested()['agent']}/", {"url": f"{other.url}responses"})
    thread.say("again")
    assert "agent_session_id" not in other.requests[0]
