"""`@guard.ask` and `guard.ask_all`, against a real console."""

import asyncio
import datetime
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial, wraps

import pytest
from pydantic import BaseModel

from approval_guard import Guard, NotApproved
from tests.support.agent import Plain
from tests.support.process import free_port
from tests.team.support import Inbox


@pytest.fixture
def guard(program):
    return Guard(program.console.url, token=program.asker.token, agent=program.slug)


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def edit(**arguments):
    return {"action": "approve", "edited_arguments": arguments}


def test_it_runs_with_the_approved_arguments_and_reports(program, guard, background):
    @guard.ask(ignore=["db"], message="Tidy up", wait=60)
    def purge(db, table, /, *more, days=30, **options):
        return [db, table, more, days, options, bool(guard.permit_id)]

    def in_a_job():
        with guard.job("night-1", on_behalf_of="kim"):
            return purge("secret", "logs", "mail", dry=True)

    result, thread = background(in_a_job), program.waiting()
    assert thread.batch["items"][0]["arguments"] == {"table": "logs", "more": ["mail"], "days": 30, "dry": True}
    assert (thread.now()["title"], thread.now()["on_behalf_of"]) == ("Tidy up", "kim")
    thread.send(edit(table="temp", more=[], days=90, dry=False))
    assert result.result() == ["secret", "temp", (), 90, {"dry": False}, True]
    [call] = thread.rows("tool-calls")
    assert (call["status"], call["confirmed_by"], "temp" in call["result"]) == ("executed", "guard", True)


def test_a_no_raises_with_the_reason_on_one_line(program, guard, background):
    ran = []
    result = background(guard.ask(lambda target: ran.append(target), name="deploy", wait=60), "a")
    program.decide({"action": "reject", "reason": "Not\ntoday."})
    assert str(result.exception()) == "[Approval Guard] deploy did not run: it was rejected. Not today."
    assert (type(result.exception()), ran) == (NotApproved, [])


def test_a_failure_is_reported_and_raised(program, guard, background):
    result = background(guard.ask(lambda target: 1 / 0, name="deploy", wait=60), "a")
    thread = program.decide("approve")
    assert (type(result.exception()), thread.chips) == (ZeroDivisionError, [("a", "failed")])


@pytest.mark.parametrize("arguments", [{"target": "a", "force": True}, {}, {"target": "a", "db": "another"}], ids=str)
def test_an_edit_that_does_not_fit_runs_nothing(program, guard, background, arguments):
    ran = []
    deploy = guard.ask(lambda target, db: ran.append(target), name="deploy", ignore="db", wait=60)
    result = background(deploy, "a", "ours")
    thread = program.decide(edit(**arguments))
    assert "do not fit" in str(result.exception())
    assert (ran, [status for _, status in thread.chips]) == ([], ["not_run"])


def test_a_value_that_changes_while_it_waits_runs_as_it_was_approved(program, guard, background):
    targets = ["a"]
    result = background(guard.ask(lambda targets: list(targets), name="deploy", wait=60), targets)
    program.waiting()
    targets.append("everything")
    program.decide("approve")
    assert result.result() == ["a"]


def test_a_value_that_is_not_plain_json_is_shown_and_cannot_be_edited(program, guard, background):
    given = (Decimal("10.50"), datetime.date(2030, 1, 2))
    result = background(guard.ask(lambda amount, day: (amount, day), name="pay", wait=60), *given)
    [item] = program.waiting().batch["items"]
    assert (item["arguments"], item["editable"]) == ({"amount": "10.50", "day": "2030-01-02"}, False)
    program.decide("approve")
    assert result.result() == given


def test_a_value_that_nobody_could_read_is_refused_before_asking(program, guard):
    with pytest.raises(NotApproved, match=r"no reviewer could read db\. .* ignore="):
        guard.ask(lambda db: None, name="purge")(object())
    assert program.threads() == []


def test_running_out_of_time_withdraws(program, guard):
    with pytest.raises(NotApproved, match="did not run"):
        guard.ask(lambda target: None, name="deploy", wait=2)("a")
    assert program.threads("waiting") == []


def test_async_functions_wait_side_by_side_and_a_cancelled_one_withdraws(program, guard):
    @guard.ask
    async def deploy(target):
        return f"deployed {target}"

    async def main():
        first = asyncio.create_task(deploy("a"))
        withdrawn = await asyncio.to_thread(program.waiting)
        first.cancel()
        await asyncio.wait([first])
        second = asyncio.create_task(deploy("b"))
        approved = await asyncio.to_thread(program.decide, "approve")
        return await second, withdrawn.chips + approved.chips

    assert asyncio.run(main()) == ("deployed b", [("a", "cancelled"), ("b", "executed")])


def test_a_plain_function_can_ask_inside_an_event_loop(program, guard):
    program.change(rules=[{"name": "All", "tool": "deploy", "then": "approve"}])

    async def main():
        return guard.ask(lambda target: target, name="deploy")("a")

    assert asyncio.run(main()) == "a"


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"url": "console.example.com"}, "set APPROVAL_CONSOLE_URL"),
        ({"token": "two\nlines"}, "set APPROVAL_CONSOLE_TOKEN"),
        ({"token": "revoked.token"}, "does not take APPROVAL_CONSOLE_TOKEN"),
        ({"url": "http://127.0.0.1:99999"}, "set APPROVAL_CONSOLE_URL"),
        ({"agent": "no-such-agent"}, "agent: "),
        ({"url": f"http://127.0.0.1:{free_port()}", "timeout": 0.3}, "did not answer"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_setting_runs_nothing_and_says_which(program, setting, said):
    ran, settings = [], {"url": program.console.url, "token": program.asker.token, "agent": program.slug} | setting
    with pytest.raises(NotApproved, match=said) as refusal:
        Guard(**settings).ask(lambda: ran.append(True), name="deploy")()
    assert (ran, settings["token"] in str(refusal.value), "\n" in str(refusal.value)) == ([], False, False)


@pytest.mark.parametrize(
    "reply",
    [
        Plain(200, b"<h1>Sign in</h1>", {"Content-Type": "text/html"}),
        Plain(201, b'{"status": "decided"}', {"Content-Type": "application/json"}),
        Plain(302, b"", {"Location": "/login/"}),
    ],
    ids=["page", "other-json", "redirect"],
)
def test_what_is_not_the_console_permits_nothing(reply):
    with Inbox(reply) as impostor, pytest.raises(NotApproved):
        Guard(f"http://{impostor.address}", token="t", agent="a", timeout=0.01).ask(
            lambda: pytest.fail("It ran."), name="deploy"
        )()


@pytest.mark.parametrize("is_async", [False, True], ids=["plain", "async"])
def test_a_batch_asks_once_and_a_second_start_runs_nothing_again(program, guard, background, is_async):
    ran = []

    class Fleet:
        @guard.ask(name="ship")
        def deploy(self, target):
            ran.append(target)
            return {"a": "done", "z": "edited"}[target]

    def night():
        calls, options = [partial(Fleet().deploy, target) for target in "abcd"], {"key": "nuit-é", "wait": 60}
        return asyncio.run(guard.ask_all_async(calls, **options)) if is_async else guard.ask_all(calls, **options)

    first = background(night)
    thread = program.decide("approve", "reject", "approve", edit(target="z"))
    statuses = ["executed", "rejected", "failed", "executed"]
    assert [(each.result, type(each.error).__name__) for each in first.result()] == [
        ("done", "NoneType"),
        (None, "NotApproved"),
        (None, "KeyError"),
        ("edited", "NoneType"),
    ]
    assert [each.status for each in first.result()] == [status for _, status in thread.chips] == statuses
    assert [(each.status, type(each.error)) for each in night()] == [(status, NotApproved) for status in statuses]
    assert (ran, len(program.threads()), thread.rows("tool-calls")[0]["name"]) == (["a", "c", "z"], 1, "ship")


def test_a_batch_that_is_interrupted_takes_the_rest_back(program, guard, background):
    def deploy(target):
        raise KeyboardInterrupt

    result = background(guard.ask_all, [partial(deploy, "a"), partial(deploy, "b")], wait=60)
    thread = program.decide("approve", "approve")
    assert (type(result.exception()), thread.chips) == (KeyboardInterrupt, [("a", "failed"), ("b", "not_run")])


def test_a_batch_refuses_what_it_could_not_show_or_finish(program, guard):
    async def later():
        pass

    asks = guard.ask(lambda key: None, name="deploy", ignore="key")
    traced = wraps(asks)(lambda key: asks(key))
    traced.__name__ = "traced"
    for call, said in [(lambda: None, "lambda"), (later, "ask_all_async"), (partial(traced, "secret"), "above")]:
        with pytest.raises(TypeError, match=said):
            guard.ask_all([call])
    assert (guard.ask_all([]), program.threads()) == ([], [])


def test_a_model_is_shown_whole_and_must_not_change_while_it_waits(program, guard, background):
    class Mail(BaseModel):
        to: str
        bcc: list[str] = []

    mail = Mail(to="kim")
    mail.bcc.append("lee")
    result = background(guard.ask(lambda mail: pytest.fail("It ran."), name="send", wait=60), mail)
    assert program.waiting().batch["items"][0]["arguments"] == {"mail": {"to": "kim", "bcc": ["lee"]}}
    mail.bcc.append("everyone")
    program.decide("approve")
    assert "mail has changed" in str(result.exception())


def test_a_batch_finishes_the_work_that_a_plain_function_returns(program, guard, background):
    def deploy(target):
        return asyncio.sleep(0, f"deployed {target}")

    result = background(guard.ask_all, [partial(deploy, "a")], wait=60)
    thread = program.decide("approve")
    assert (result.result()[0].result, thread.chips) == ("deployed a", [("a", "executed")])


def test_a_proxys_own_refusal_is_waited_out(program):
    def relay(handler):
        sent = handler.server.received[-1]
        path, key = sent.path.removeprefix("/api/v1/"), sent.headers.get("Idempotency-Key", "")
        reply = program.asker.request("POST", path, sent.json, Idempotency_Key=key)
        handler.wfile.write(b"HTTP/1.0 201 OK\r\nContent-Type: application/json\r\n\r\n" + reply.content)

    program.change(rules=[{"name": "No", "tool": "deploy", "then": "reject", "reason": "Never."}])
    with Inbox(Plain(404), relay) as proxy, pytest.raises(NotApproved, match="Never"):
        Guard(f"http://{proxy.address}/api/v1/", token="t", agent=program.slug).ask(lambda: None, name="deploy")()
