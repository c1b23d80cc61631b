"""`approval-console probe`, against scripted agents."""

import subprocess

import pytest

from tests.responses.streams import asking, response
from tests.support.process import free_port
from tests.support.server import COMMAND, clean_environment
from tests.support.streams import FINISHED, STARTED, obedient, proposes, reports


@pytest.fixture
def probe(tmp_path):
    """Runs the command where a real console's variables are set. Gives its status, and its trials' first words."""

    def run(url, *options):
        real = {"CONSOLE_DATA_DIR": str(tmp_path / "real"), "DATABASE_URL": "postgresql://127.0.0.1:9/real"}
        command = [COMMAND, "probe", url, "--message", "a b", *options]
        done = subprocess.run(command, env=clean_environment() | real, cwd=tmp_path, capture_output=True, text=True)
        assert (done.stderr, list(tmp_path.iterdir())) == ("", [])
        run.printed = done.stdout
        trials = [line.partition(":")[0] for line in done.stdout.splitlines() if line.startswith(("ok", "FAILED"))]
        return done.returncode, [" ".join(each.split()) for each in trials]

    return run


def polite(request):
    if request["messages"][-1].get("content", "").startswith("Thank you"):
        return [STARTED, FINISHED]
    return obedient(request)


def approvals(agent):
    return [
        [each.get("payload", {}).get("approved") for each in body["resume"]]
        for body in agent.requests
        if "resume" in body
    ]


def test_it_approves_nothing_unasked(probe, scripted):
    agent = scripted(always=polite)
    assert probe(agent.url, "--header", "X-Key: k") == (0, ["ok Pause", "ok Rejection", "ok Cancel", "ok Next turn"])
    assert (approvals(agent), agent.headers[0]["x-key"]) == ([[False, False], [None, None]], "k")


def test_with_approve_it_tries_an_approval_and_a_mixed_batch(probe, scripted):
    agent = scripted(always=polite)
    status, trials = probe(agent.url, "--approve")
    assert (status, trials[3:], "really run" in probe.printed) == (
        0,
        ["ok Approval", "ok Mixed batch", "ok Next turn"],
        True,
    )
    assert approvals(agent)[2:] == [[True, True], [True, False]]


def test_a_host_that_reports_nothing_gets_advice(probe, scripted):
    host = scripted(always=lambda body: asking("a", "b") if body["input"][-1].get("content") == "a b" else response())
    status, trials = probe(f"{host.url}responses", "--approve", "--request-fields", '{"model": "m"}')
    assert (status, trials[3:]) == (1, ["FAILED Approval", "FAILED Mixed batch", "ok Next turn"])
    assert ("Framework: Responses API" in probe.printed, "add the guard" in probe.printed) == (True, True)
    assert host.requests[0]["model"] == "m"


def test_an_agent_that_does_not_ask_gets_the_message_only_once(probe, scripted):
    agent = scripted(always=[STARTED, *proposes("a\n\x1b[2J"), reports("a\n\x1b[2J"), FINISHED])
    assert (probe(agent.url, "--approve"), len(agent.requests)) == ((1, ["FAILED Pause"]), 1)
    assert ("without asking" in probe.printed, "\x1b" in probe.printed) == (True, False)


def test_a_tool_that_runs_again_in_the_next_turn_fails_it(probe, scripted):
    def repeating(request):
        if request["messages"][-1].get("content", "").startswith("Thank you"):
            return [STARTED, *proposes("a", call_id="again"), reports("a") | {"toolCallId": "again"}, FINISHED]
        return obedient(request)

    status, trials = probe(scripted(always=repeating).url)
    assert (status, trials[-1], "without asking" in probe.printed) == (1, "FAILED Next turn", True)


def test_an_agent_that_is_away_is_one_line(probe):
    assert probe(f"http://127.0.0.1:{free_port()}/") == (1, ["FAILED Pause"])
    assert ("could not connect" in probe.printed, "What to change: Check the URL" in probe.printed) == (True, True)
