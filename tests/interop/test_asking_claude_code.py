"""The recipe for Claude Code, with the real command and a scripted model on loopback."""

import json
import sys
import uuid
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from .asking import PINS, Asker, blocks, no_console, serving
from .releases import python_environment
from .trial import edit, reject

(SETTINGS,) = blocks("Claude Code", "json")
SYSTEM_PATH = "/usr/bin:/bin"
DEPLOY = "echo staging >> ledger"


class Model(BaseHTTPRequestHandler):
    """It makes the server's `call`, and then repeats what the tool told it."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        results = [
            block["content"]
            for message in request["messages"]
            for block in message["content"]
            if isinstance(block, dict) and block["type"] == "tool_result"
        ]
        if results or not request.get("tools"):
            text = {"type": "text_delta", "text": f"The model read: {results}"}
            self.answer(request["model"], {"type": "text", "text": ""}, text, "end_turn")
        else:
            tool, arguments = self.server.call
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            self.answer(request["model"], block, delta, "tool_use")

    def answer(self, model, block, delta, stop_reason):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": uuid.uuid4().hex, "type": "message", "role": "assistant", "content": [], "usage": usage}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in (
            {"type": "message_start", "message": {**message, "model": model}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
            {"type": "message_stop"},
        ):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def command():
    """The wheel holds the command, which needs none of the wheel's dependencies."""
    home = python_environment(PINS / "claude-agent-sdk-0.2.205.txt")
    return next(home.glob("lib/*/site-packages/claude_agent_sdk/_bundled/claude"))


@pytest.fixture
def asker(console, tmp_path):
    with Asker(console, tmp_path) as asker:
        (tmp_path / ".claude").mkdir()
        (tmp_path / ".claude" / "settings.json").write_text(SETTINGS)
        yield asker


@pytest.fixture
def claude(command, asker, tmp_path_factory):
    """Starts Claude Code with an empty home folder. It may use Bash, so only the hook can stop that."""
    with serving(Model) as model:

        def start(tool, arguments, **variables):
            model.call = (tool, arguments)
            env = {
                "HOME": str(tmp_path_factory.mktemp("home")),
                "PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}",
                "ANTHROPIC_API_KEY": "none",
                "ANTHROPIC_BASE_URL": model.url,
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "DISABLE_AUTOUPDATER": "1",
            }
            options = ["--print", "go", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
            return asker.start(command, *options, env=env | asker.settings | variables)

        yield start


def test_an_approved_command_runs_and_is_reported(asker, claude):
    deploy = f"{DEPLOY} && echo shipped"
    agent = claude("Bash", {"command": deploy})
    request = asker.request()
    assert (request.chips, asker.ledger()) == ([(deploy, "waiting")], [])

    request.decide("approve")
    assert "The model read: ['shipped']" in agent.output()
    assert (request.chips, asker.ledger()) == ([(deploy, "executed")], ["staging"])
    assert json.loads(request.results[0])["stdout"] == "shipped"


def test_the_reviewers_edit_is_what_runs(asker, claude):
    agent = claude("Bash", {"command": DEPLOY})
    request = asker.request()
    request.decide(edit(command="echo canary >> ledger"))
    agent.output()
    assert (request.chips, asker.ledger()) == ([("echo canary >> ledger", "executed")], ["canary"])


def test_the_model_reads_why_its_call_was_rejected(asker, claude):
    agent = claude("Bash", {"command": DEPLOY})
    request = asker.request()
    request.decide(reject("Not on a Friday."))
    assert "Bash did not run: it was rejected. Not on a Friday." in agent.output().split("The model read:")[1]
    assert (request.chips, asker.ledger()) == ([(DEPLOY, "rejected")], [])


def test_a_command_that_fails_is_reported_as_failed(asker, claude):
    failing = f"{DEPLOY}; exit 3"
    agent = claude("Bash", {"command": failing})
    request = asker.request()
    request.decide("approve")
    agent.output()
    assert (request.chips, asker.ledger()) == ([(failing, "failed")], ["staging"])
    assert "Exit code 3" in request.results[0]


def test_a_tool_that_the_matcher_leaves_out_does_not_ask(asker, claude):
    notes = asker.folder / "notes.txt"
    notes.write_text("Nothing is planned.")
    assert "Nothing is planned." in claude("Read", {"file_path": str(notes)}).output()
    assert asker.requests() == []


def test_nothing_runs_without_a_console(asker, claude):
    with no_console() as url:
        output = claude("Bash", {"command": DEPLOY}, APPROVAL_CONSOLE_URL=url).output()
    assert "Bash did not run: the console at APPROVAL_CONSOLE_URL did not answer" in output
    assert asker.ledger() == []


@pytest.mark.parametrize(("on_failure", "ledger"), [("block", []), ("continue", ["staging"])])
def test_only_on_failure_stops_the_tool_if_the_guard_is_not_installed(asker, claude, on_failure, ledger):
    settings = SETTINGS.replace('"onFailure": "block"', f'"onFailure": "{on_failure}"')
    (asker.folder / ".claude" / "settings.json").write_text(settings)
    assert "The model read:" in claude("Bash", {"command": DEPLOY}, PATH=SYSTEM_PATH).output()
    assert (asker.requests(), asker.ledger()) == ([], ledger)


def test_the_host_waits_at_least_ten_seconds_longer_than_each_hook():
    hooks = [hook for entries in json.loads(SETTINGS)["hooks"].values() for each in entries for hook in each["hooks"]]
    assert len(hooks) == 3
    for hook in hooks:
        assert hook["timeout"] >= int(hook["command"].split("--timeout ")[1]) + 10
