"""The recipe for FastMCP's proxy, and what the middleware promises. The tests share one proxy and one server."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.support.process import Served
from tests.support.waiting import eventually

from .asking import ASKERS, PINS, Asker
from .releases import python_environment
from .trial import edit, reject

EARLIER, CURRENT = "2025-06-18", "2026-07-28"
CALL_AGAIN = "call the tool again with exactly the same arguments"
CLIENT = {"name": "test", "version": "1"}


class Server(Served):
    """The command gets the port as its last argument."""

    def __init__(self, name, asker, command, **variables):
        super().__init__(name, asker.folder)
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self._command = [*command, str(self.port)]
        self._env = asker.environment(FASTMCP_CHECK_FOR_UPDATES="off", **variables)

    def start(self):
        with httpx.Client(trust_env=False) as http:
            self.launch(self._command, lambda: http.options(self.url), cwd=self.folder, env=self._env)


class Caller:
    """An MCP client in plain HTTP, so that a test chooses its revision and when it hangs up."""

    def __init__(self, url, name, revision):
        self._url, self._revision, self._last_id = url, revision, 0
        self._headers = {
            "Authorization": f"Bearer token-of-{name}",
            "X-Api-Key": f"key-of-{name}",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": revision,
        }
        if revision == EARLIER:
            self._shake_hands()

    def _shake_hands(self):
        with self._post("initialize", {"protocolVersion": EARLIER, "capabilities": {}, "clientInfo": CLIENT}) as reply:
            assert _result_in(reply)["protocolVersion"] == EARLIER
            self._headers["Mcp-Session-Id"] = reply.headers["Mcp-Session-Id"]
        initialized = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        httpx.post(self._url, json=initialized, headers=self._headers, trust_env=False).raise_for_status()

    @contextmanager
    def _post(self, method, params, **headers):
        self._last_id += 1
        body = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        headers |= self._headers
        with httpx.stream("POST", self._url, json=body, headers=headers, timeout=60, trust_env=False) as reply:
            assert reply.is_success, reply.read()
            yield reply

    def calling(self, target):
        """Start a call. Leaving the `with` block hangs up."""
        params = {"name": "deploy", "arguments": {"target": target}}
        if self._revision == EARLIER:
            return self._post("tools/call", params)
        about = {"protocolVersion": CURRENT, "clientCapabilities": {}, "clientInfo": CLIENT}
        params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in about.items()}
        return self._post("tools/call", params, **{"Mcp-Method": "tools/call", "Mcp-Name": "deploy"})

    def call(self, target):
        """Give whether the result is an error, and its text."""
        with self.calling(target) as reply:
            result = _result_in(reply)
        return result.get("isError", False), result["content"][0]["text"]

    def keep_calling(self, target):
        """Do as a model is told to, so that no test depends on deciding within one hold."""
        for _ in range(10):
            is_error, text = self.call(target)
            if CALL_AGAIN not in text:
                break
        return is_error, text


def _result_in(reply):
    """The reply is JSON, or a stream whose last event is."""
    text = reply.read().decode()
    return json.loads(text.rpartition("\ndata: ")[2])["result"]


@pytest.fixture(scope="module")
def python():
    return python_environment(PINS / "fastmcp-4.2.12.txt") / "bin" / "python"


@pytest.fixture(scope="module")
def shared_asker(shared_console, tmp_path_factory):
    with Asker(shared_console, tmp_path_factory.mktemp("mcp")) as asker:
        asker.save_python("Any MCP server", "proxy.py", "mcp_project.py")
        yield asker


@pytest.fixture(scope="module")
def proxy(python, shared_asker):
    with Server("upstream", shared_asker, [python, ASKERS / "mcp_upstream.py"]) as upstream:
        command = [python, "-m", "uvicorn", "proxy:app", "--port"]
        with Server("proxy", shared_asker, command, UPSTREAM_URL=upstream.url) as proxy:
            yield proxy


@pytest.fixture
def asker(console, shared_asker):
    shared_asker.forget()
    return shared_asker


@pytest.fixture
def decided(asker, proxy):
    """Calls the tool as Eva, and casts the vote while she waits. Gives her answer and the request."""

    def call(target, vote, revision=CURRENT):
        with ThreadPoolExecutor() as pool:
            answer = pool.submit(Caller(proxy.url, "eva", revision).keep_calling, target)
            request = asker.request()
            request.decide(vote)
        request.rested()  # A slow receipt may follow the answer.
        return answer.result(), request

    return call


@pytest.mark.parametrize("revision", [EARLIER, CURRENT])
def test_an_edit_reaches_the_tool_and_the_callers_credentials_do_not(asker, decided, revision):
    answer, request = decided("staging", edit(target="canary"), revision)
    assert answer == (False, "deployed canary")
    assert (request.chips, asker.ledger()) == ([("canary", "executed")], ["canary"])
    assert request.now()["on_behalf_of"] == "eva@example.com"

    headers = (asker.folder / "headers").read_text()
    assert "content-type" in headers
    assert "authorization" not in headers
    assert "of-eva" not in headers  # FastMCP itself holds back a token that it has accepted, but no other header.


def test_the_caller_reads_why_its_call_was_rejected(asker, decided):
    answer, request = decided("friday", reject("Not on a Friday."))
    assert answer == (True, "[Approval Guard] deploy did not run: it was rejected. Not on a Friday.")
    assert (request.chips, asker.ledger()) == ([("friday", "rejected")], [])


def test_a_tools_error_is_reported_as_failed(asker, decided):
    (is_error, text), request = decided("boom", "approve")
    assert (is_error, "boom exploded" in text) == (True, True)
    assert (request.chips, asker.ledger()) == ([("boom", "failed")], ["boom"])


def test_after_the_hold_only_the_same_callers_equal_call_gets_the_approval(asker, proxy):
    is_error, text = Caller(proxy.url, "eva", CURRENT).call("shared")
    evas = asker.request()
    assert (is_error, CALL_AGAIN in text, evas.id in text) == (True, True, True)
    evas.decide("approve")

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Caller(proxy.url, "max", CURRENT).keep_calling, "shared")
        maxs = asker.request(1)
        maxs.decide(reject("Ask Eva."))
    assert answer.result()[1].endswith("Ask Eva.")
    assert [each.now()["on_behalf_of"] for each in (evas, maxs)] == ["eva@example.com", "max@example.com"]
    assert asker.ledger() == []

    assert Caller(proxy.url, "eva", CURRENT).keep_calling("shared") == (False, "deployed shared")
    evas.rested()
    assert [each.chips for each in asker.requests()] == [[("shared", "executed")], [("shared", "rejected")]]
    assert asker.ledger() == ["shared"]


def test_a_caller_that_has_hung_up_gets_its_tool_run_only_when_it_calls_again(asker, proxy):
    caller = Caller(proxy.url, "eva", EARLIER)
    logged_before = len(proxy.log.read_text())
    with caller.calling("abandoned"):
        request = asker.request()
    request.decide("approve")

    def held_call_has_ended():
        return asker.ledger() or "deploy did not run" in proxy.log.read_text()[logged_before:]

    eventually(held_call_has_ended, "the held call to end")
    assert (request.chips, asker.ledger()) == ([("abandoned", "waiting")], [])

    assert caller.keep_calling("abandoned") == (False, "deployed abandoned")
    request.rested()
    assert (request.chips, asker.ledger()) == ([("abandoned", "executed")], ["abandoned"])
    assert len(asker.requests()) == 1

    with caller.calling("abandoned"):  # That approval is used up, so the same call has to ask again.
        assert asker.request(1).chips == [("abandoned", "waiting")]
    assert asker.ledger() == ["abandoned"]


def test_a_caller_that_hangs_up_and_calls_again_at_once_gets_one_run(asker, proxy):
    caller = Caller(proxy.url, "eva", EARLIER)
    with caller.calling("impatient"):
        request = asker.request()
    with caller.calling("impatient") as reply:  # The abandoned call is still being held beside this one.
        request.decide("approve")
        text = _result_in(reply)["content"][0]["text"]
    if CALL_AGAIN in text:
        _, text = caller.keep_calling("impatient")
    assert text == "deployed impatient"
    request.rested()
    assert (len(asker.requests()), request.chips, asker.ledger()) == (1, [("impatient", "executed")], ["impatient"])


def test_fastmcps_own_client_can_use_the_proxy(asker, proxy, python):
    client = asker.start(python, ASKERS / "mcp_client.py", proxy.url, "token-of-max", "real")
    request = asker.request()
    request.decide("approve")
    assert "deployed real" in client.output()
    request.rested()
    assert (request.chips, asker.ledger()) == ([("real", "executed")], ["real"])
