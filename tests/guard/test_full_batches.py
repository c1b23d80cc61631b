"""Hundreds of approved calls that ask for their permits at the same moment."""

import asyncio
import contextlib
import contextvars
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import httpx
import pytest

from approval_guard import Guard, NotApproved
from tests.support.waiting import eventually

from .support import Host

FULL = 500
NOON = datetime.fromisoformat("2030-01-02T12:00Z")


def in_tasks(guard, ran, values):
    @guard.protect
    async def deploy(value, force=False):
        ran.append(value)

    async def act():
        return await asyncio.gather(*map(deploy, values), return_exceptions=True)

    return act


def in_threads(guard, ran, values):
    @guard.protect
    def deploy(value, force=False):
        ran.append(value)

    def call_all():
        with ThreadPoolExecutor(len(values)) as pool:
            calls = [pool.submit(contextvars.copy_context().run, deploy, value) for value in values]
        return [call.exception() for call in calls]

    async def act():
        return await asyncio.to_thread(call_all)

    return act


def submitted(root, host, values):
    thread = root.start(root.register(host.url), json.dumps([{"value": value} for value in values]))
    thread.rested(120)
    root.ok(*thread.submission(*["approve"] * len(values)))
    return thread


def assert_all_executed(thread, count):
    thread.rested(300)
    assert [(call["status"], call["confirmed_by"]) for call in thread.rows("tool-calls")] == [
        ("executed", "guard")
    ] * count
    assert thread.findings == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("calling", "approved", "given"),
    [
        (in_tasks, int, int),
        (in_threads, lambda _: "equal", lambda _: "equal"),
        (in_tasks, lambda n: "x" * 2000 + str(n), lambda n: "x" * 2000 + str(n)),
        (in_tasks, lambda n: f"2030-01-02T12:00:00.{n:06}Z", lambda n: NOON + timedelta(microseconds=n)),
    ],
    ids=["async", "equal calls in threads", "large arguments", "parsed values"],
)
def test_every_call_of_a_full_batch_runs_once_and_has_its_receipt(guard, root, calling, approved, given):
    ran, values = [], [given(n) for n in reversed(range(FULL))]
    with Host(guard, calling(guard, ran, values)) as host:
        assert_all_executed(submitted(root, host, [approved(n) for n in range(FULL)]), FULL)
    assert sorted(ran) == sorted(values)


@pytest.mark.slow
def test_several_full_batches_share_one_guard(guard, root):
    ran = []
    with Host(guard, in_tasks(guard, ran, range(FULL))) as host:
        for thread in [submitted(root, host, range(FULL)) for _ in range(3)]:
            assert_all_executed(thread, FULL)
    assert sorted(ran) == sorted([*range(FULL)] * 3)


@pytest.mark.slow
def test_a_full_batch_of_calls_that_end_together_has_every_receipt_before_the_run_ends(guard, root):
    all_started = asyncio.Barrier(FULL)

    @guard.protect
    async def deploy(value):
        await asyncio.wait_for(all_started.wait(), 200)

    with Host(guard, lambda: asyncio.gather(*map(deploy, range(FULL)))) as host:
        assert_all_executed(submitted(root, host, range(FULL)), FULL)


def test_the_time_in_the_queue_is_not_held_against_a_console_that_answers(console, approve, monkeypatch):
    send, one_at_a_time, count = httpx.HTTPTransport.handle_request, threading.Lock(), 40

    def slow(transport, request):
        if request.url.path.endswith("/permits/"):
            with one_at_a_time:
                time.sleep(0.1)
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", slow)
    guard = Guard(console.url, timeout=3)
    thread, _ = approve(guard, in_tasks(guard, [], range(count)), *[{"value": n} for n in range(count)])
    assert_all_executed(thread, count)


def test_the_response_waits_for_a_receipt_that_its_result_has_overtaken(guard, approve, monkeypatch):
    send, returned = httpx.HTTPTransport.handle_request, threading.Event()

    def slow(transport, request):
        if request.url.path.endswith("/receipt/"):
            returned.wait(30)
            time.sleep(0.5)
        return send(transport, request)

    def act():
        deploy()
        returned.set()

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", slow)
    deploy = guard.protect(lambda: "ran", name="deploy")
    assert_all_executed(approve(guard, act, {})[0], 1)


def test_a_batch_that_is_stuck_holds_up_no_other_run(guard, root, monkeypatch):
    send, stuck, go = httpx.HTTPTransport.handle_request, threading.Event(), threading.Event()

    def holding(transport, request):
        if request.url.path.endswith("/permits/") and b'"held"' in request.content:
            stuck.set()
            go.wait(30)
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", holding)
    with Host(guard, in_tasks(guard, [], ["held"] * 20)) as first, Host(guard, in_tasks(guard, [], ["free"])) as second:
        held = submitted(root, first, ["held"] * 20)
        assert stuck.wait(30)
        assert_all_executed(submitted(root, second, ["free"]), 1)
        go.set()
        assert_all_executed(held, 20)


def test_a_call_that_is_cancelled_in_the_queue_uses_no_approval(guard, approve, monkeypatch):
    send, asked, go = httpx.HTTPTransport.handle_request, [], threading.Event()

    def holding(transport, request):
        if request.url.path.endswith("/permits/"):
            asked.append(json.loads(request.content)["arguments"]["value"])
            go.wait(30)
        return send(transport, request)

    @guard.protect
    async def deploy(value):
        return value

    async def act():
        ahead = asyncio.gather(*map(deploy, range(10)))
        await asyncio.to_thread(eventually, lambda: len(asked) == 2)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(deploy(10), 0.1)
        go.set()
        await ahead
        return await deploy(10)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", holding)
    thread, _ = approve(guard, act, *[{"value": n} for n in range(11)])
    assert_all_executed(thread, 11)
    assert sorted(asked) == list(range(11))


@pytest.mark.parametrize("calling", [in_tasks, in_threads])
@pytest.mark.parametrize("console_is", ["absent", "silent"])
def test_a_whole_queue_fails_in_time_when_the_console_is_down(approve, monkeypatch, calling, console_is):
    monkeypatch.setattr("approval_guard.console._REPORT_PATIENCE_SECONDS", 0)  # Another test may get this port.
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if console_is == "silent":
            port.listen()
        guard, ran = Guard(f"http://127.0.0.1:{port.getsockname()[1]}", timeout=0.5), []
        call_all = calling(guard, ran, range(200))

        async def timed():
            began = time.monotonic()
            return await call_all(), time.monotonic() - began

        _, (errors, seconds) = approve(guard, timed, {"value": 0})
    assert (ran, {type(error) for error in errors}, seconds < 10) == ([], {NotApproved}, True)
