"""The package, in an ASGI application that the real console talks to."""

import asyncio
import contextlib
import dataclasses
import enum
import functools
import inspect
import logging
import socket
import threading
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID, uuid4

import httpx
import pytest
from pydantic import BaseModel, Field, SecretStr

from approval_guard import Guard, NotApproved
from tests.support.agent import Plain
from tests.support.waiting import eventually


class Region(enum.Enum):
    EU = "eu"


class Rollout(BaseModel):
    percent: float
    starts_on: date | None = Field(None, alias="startsOn")
    canary: bool = True


class Ticket(BaseModel):
    due: datetime
    reference: UUID = Field(default_factory=uuid4)


@dataclasses.dataclass
class Window:
    minutes: int
    announce: bool = False


ID = "5f0c6f6e-6f0b-4a4e-9d5a-0d9a3d1b2c3e"
NOON = datetime(2030, 1, 2, 12, tzinfo=UTC)
SAME = [
    (float, 249, 249.0),
    (int, "7", 7),
    (Region, "eu", Region.EU),
    (datetime, "2030-01-02T12:00Z", NOON),
    (Decimal, 19.99, Decimal("19.99")),
    (UUID, ID.upper(), UUID(ID)),
    (timedelta, "PT1H", timedelta(hours=1)),
    (set[int], [2, 1], {1, 2}),
    (dict[int, str], {"1": "a"}, {1: "a"}),
    (SecretStr, "a", SecretStr("a")),
    (Window, {"minutes": 5}, Window(5)),
    (Ticket, {"due": "2030-01-02T12:00Z"}, Ticket(due=NOON)),
    (list[Rollout], [{"percent": 5, "startsOn": "2030-01-02"}], [Rollout(percent=5, startsOn=date(2030, 1, 2))]),
    (Rollout, {"percent": 5}, {"percent": 5.0, "starts_on": None, "canary": True}),
    (str, "\0\u2028\ud800", "\0\u2028\ud800"),
]
DIFFERENT = [
    (float, 249, 249.01),
    (float, "NaN", float("nan")),
    (str, "1", 1),
    (dict, {"all": 1}, {"all": True}),
    (datetime, "2030-01-02T12:00+02:00", NOON),
    (SecretStr, "a", SecretStr("b")),
    (SecretStr, "**********", SecretStr("b")),
    (Rollout, {"percent": 5}, Rollout(percent=5, canary=False)),
    (Rollout, {"percent": 5}, {"percent": 5, "everywhere": True}),
    (object, {}, object()),
]


@pytest.mark.parametrize("case", SAME + DIFFERENT, ids=lambda case: ascii(case[:2]))
def test_a_parsed_value_is_compared_as_the_json_that_it_came_from(guard, approve, case):
    annotation, approved, given = case

    @guard.protect
    def deploy(value: annotation, force: bool = False, limit: int = Field(10)):
        return "ran"

    thread, outcome = approve(guard, lambda: deploy(given, limit=10), {"value": approved})
    if any(case is each for each in SAME):
        assert (outcome, thread.warnings) == ("ran", set())
    else:
        assert (type(outcome), "blocked_by_guard" in thread.warnings) == (NotApproved, True)


@pytest.mark.parametrize(("approved", "given"), [({}, {"force": True}), ({"dry_run": True}, {}), ({"force": True}, {})])
def test_a_parameter_that_only_one_side_has_must_be_at_its_default(guard, approve, approved, given):
    deploy = guard.protect(lambda force=False: "ran", name="deploy")
    assert isinstance(approve(guard, lambda: deploy(**given), approved)[1], NotApproved)


def test_what_the_framework_injects_is_ignored_only_if_it_is_listed(guard, approve):
    class Tools:
        @guard.protect(name="deploy", ignore="context")
        async def listed(self, context, target, **options):
            return guard.permit_id

        @guard.protect(name="deploy")
        async def unlisted(self, context, target, **options):
            return "ran"

    async def both():
        return await asyncio.gather(
            *(tool(Window(987654321), "a", region="eu") for tool in (Tools().listed, Tools().unlisted)),
            return_exceptions=True,
        )

    thread, (permit_id, refusal) = approve(guard, both, *[{"target": "a", "region": "eu"}] * 2)
    assert [entry["data"]["permit"] for entry in thread.rows("audit") if entry["action"] == "permit.issued"] == [
        permit_id
    ]
    assert "If the framework injects context, list that in ignore=." in str(refusal)
    assert "987654321" not in str(thread.rows("audit") + thread.rows("findings"))


def test_an_async_function_under_a_plain_decorator_is_reported_once_it_has_run(guard, approve):
    async def deploy():
        raise KeyError("late")

    protected = guard.protect(functools.wraps(deploy)(lambda: deploy()))

    async def act():
        await protected()

    assert approve(guard, act, {})[0].chips == [(None, "failed")]


def test_each_approval_runs_once_and_the_tool_says_how_it_ended(guard, approve):
    ran = []

    @guard.protect
    def deploy(target):
        ran.append(target)
        return {"a": Rollout(percent=1), "b": {(): "no JSON key"}}[target]

    def thrice_each():
        for target in "aaabbbccc":
            with contextlib.suppress(NotApproved, KeyError):
                deploy(target)

    thread, _ = approve(guard, thrice_each, *[{"target": target} for target in "aabc"])
    assert ran == ["a", "a", "b", "c"]
    assert [(call["status"], call["result"]) for call in thread.rows("tool-calls")][1:] == [
        ("executed", '{"percent": 1.0, "starts_on": null, "canary": true}'),
        ("executed", "(The result could not be written as text.)"),
        ("failed", "KeyError: 'c'"),
    ]


def test_a_protected_function_looks_the_same_to_a_framework(guard):
    async def deploy(target: str, *, force: bool = False) -> str:
        """Deploy it."""

    protected = guard.protect(deploy)
    assert inspect.iscoroutinefunction(protected)
    for look in (inspect.signature, inspect.getdoc, inspect.get_annotations, lambda each: each.__name__):
        assert look(protected) == look(deploy)
    for no_function in (object(), lambda: (yield)):
        with pytest.raises(TypeError, match="below the framework's own decorator"):
            guard.protect(no_function)


def test_outside_a_request_from_the_console_nothing_runs(guard):
    with pytest.raises(NotApproved, match="no request from the console"):
        guard.protect(lambda: pytest.fail("It ran."))()


@pytest.mark.parametrize("console_is", ["absent", "silent", "another site", "not set"])
def test_with_no_answer_from_the_console_nothing_runs_and_the_error_comes_in_time(
    approve, scripted, monkeypatch, console_is
):
    monkeypatch.delenv("APPROVAL_CONSOLE_URL", raising=False)
    monkeypatch.setattr("approval_guard.console._REPORT_PATIENCE_SECONDS", 0)  # another test may get this port
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if console_is == "silent":
            port.listen()
        url, words = {
            "absent": (f"http://127.0.0.1:{port.getsockname()[1]}", "could not be asked|no permit within"),
            "silent": (f"http://127.0.0.1:{port.getsockname()[1]}", "no permit within 0.5 seconds|ReadTimeout"),
            "another site": (scripted(always=Plain(200, b'{"id": "1"}')).url, "answered HTTP 200"),
            "not set": (None, "set APPROVAL_CONSOLE_URL"),
        }[console_is]
        guard = Guard(url, timeout=0.5)
        deploy = guard.protect(lambda: "ran", name="deploy")

        def timed():
            began = time.monotonic()
            with pytest.raises(NotApproved, match=words):
                deploy()
            return time.monotonic() - began

        thread, seconds = approve(guard, timed, {})
    assert (seconds < 3, thread.chips) == (True, [(None, "not_run")])


def test_lost_answers_cost_no_approval_and_change_no_result(console, approve, monkeypatch, caplog):
    """The first answer with the permit is lost on its way back, and receipts are lost until the run is over."""
    send, lost, over = httpx.HTTPTransport.handle_request, [], []

    def lossy(transport, request):
        if request.url.path.endswith("/receipt/") and not over:
            raise httpx.ConnectError("lost")
        reply = send(transport, request)
        if request.url.path.endswith("/permits/") and not lost:
            lost.append(request.headers["authorization"].split()[1])
            raise httpx.ReadError("lost")
        return reply

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lossy)
    monkeypatch.setenv("APPROVAL_CONSOLE_URL", f" {console.url}/\n")
    caplog.set_level(logging.DEBUG)
    guard = Guard()
    thread, outcome = approve(guard, guard.protect(lambda: "ran", name="deploy"), {})
    assert (outcome, thread.chips) == ("ran", [(None, "unconfirmed")])
    over.append(True)
    eventually(lambda: thread.chips == [(None, "executed")], "the receipt")
    assert (thread.needs_attention, lost[0] in caplog.text) == (False, False)


@pytest.mark.parametrize("answer_is", ["late", "lost", "lost as the run ends", "awaited by a task that is cancelled"])
def test_a_permit_that_never_reaches_its_tool_leaves_no_doubt(console, approve, monkeypatch, answer_is):
    send, issued, over = httpx.HTTPTransport.handle_request, threading.Event(), threading.Event()

    def unreliable(transport, request):
        if request.url.path.endswith("/void/"):
            issued.wait(30)
        request.extensions["timeout"] = httpx.Timeout(30).as_dict()  # a busy machine must not cut the real request
        reply = send(transport, request)
        if request.url.path.endswith("/permits/"):
            if issued.is_set() and answer_is == "lost as the run ends":
                return httpx.Response(409, json={"errors": [{"code": "grant_ended", "detail": "The run is over."}]})
            issued.set()
            if answer_is.startswith("lost"):
                raise httpx.ReadError("lost")
            over.wait(30)
        return reply

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", unreliable)
    guard, ran = Guard(console.url, timeout=1), []

    @guard.protect
    async def deploy():
        ran.append(True)

    async def act():
        calling = asyncio.create_task(deploy())
        await asyncio.to_thread(issued.wait, 30)
        if "cancelled" in answer_is:
            calling.cancel()
        await asyncio.gather(calling, return_exceptions=True)
        over.set()

    thread, _ = approve(guard, act, {})
    eventually(lambda: thread.chips == [(None, "not_run")], "the guard's word")
    assert (ran, thread.warnings) == ([], {"call_not_run"})
