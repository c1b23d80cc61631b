"""Several processes on PostgreSQL and Redis."""

import contextlib
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
import redis

from tests.rules.support import SMALL, refunder
from tests.support.process import free_port
from tests.support.server import Console
from tests.support.streams import FINISHED, STARTED, asking_for, executing, obedient, reports
from tests.support.waiting import eventually

from .rig import (
    DROP_OTHER_CONNECTIONS,
    Redis,
    drop_connections,
    errors_of,
    locked_database,
    on_postgresql,
    paused,
    readiness,
    socket_of,
    through,
    twin,
)

pytestmark = on_postgresql


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def pair(tmp_path_factory, layer):
    """Two hosts, each with a folder of its own, that start at the same moment on an empty database."""
    settings = {"REDIS_URL": layer.url, "CONSOLE_SECRET_KEY": "shared", "CONSOLE_LEASE_SECONDS": 4}
    first = Console(tmp_path_factory.mktemp("first"), **settings)
    second = twin(first, CONSOLE_DATA_DIR=tmp_path_factory.mktemp("second"))
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        stack.push(first), stack.push(second)
        list(pool.map(Console.start, [first, second]))
        yield first, second


@pytest.fixture
def ready(pair):
    eventually(lambda: all(readiness(each)[0] == 200 for each in pair), "both to be ready")
    return pair


def hears(socket, thread, **fields):
    while True:
        update = json.loads(socket.recv(30)).get("thread", {})
        if update.get("id") == thread.id and fields.items() <= update.items():
            return True


def test_a_vote_on_one_process_appears_on_the_sockets_of_another(ready, scripted):
    first, second = ready
    thread = first.admin.start(first.admin.register(scripted(asking_for("a", "b")).url))
    thread.rested()
    with socket_of(second, first.admin) as inbox, socket_of(second, first.admin, f"threads/{thread.id}") as own:
        inbox.recv(30), own.recv(30)
        thread.vote(0, "approve")
        assert hears(inbox, thread, undecided=1)
        assert hears(own, thread, undecided=1)


def test_a_client_held_by_one_process_is_resumed_by_another(ready, scripted):
    first, second = ready
    agent = scripted(asking_for("a"), executing("a"))
    body = {"threadId": "held", "runId": "1", "messages": [{"id": "1", "role": "user", "content": "go"}]}
    url, kinds = f"{first.url}/agui/{first.admin.register(agent.url, hold_seconds=60)}/", []
    with httpx.stream("POST", url, json=body, headers=first.admin.headers, trust_env=False, timeout=30) as reply:
        for event in (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:")):
            kinds.append(event["type"])
            if event["type"] == "CUSTOM" and event["value"]["status"] == "waiting":
                elsewhere = through(second, first.admin)
                batch = elsewhere.get(f"batches/{event['value']['batch']}/")
                decisions = [{"item": batch["items"][0]["id"], "action": "approve"}]
                elsewhere.ok("POST", f"batches/{batch['id']}/submit/", {"decisions": decisions})
    assert "TOOL_CALL_RESULT" in kinds
    assert kinds[-1] == "RUN_FINISHED"


def test_racing_submits_on_two_processes_send_one_resume(ready, scripted):
    first, second = ready
    agent = scripted(always=obedient)
    thread = first.admin.start(first.admin.register(agent.url), "a")
    submission, clients = thread.submission("approve"), [through(each, first.admin) for each in ready * 4]
    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(lambda client: client.request(*submission).status_code, clients))
    assert statuses == [202] + [409] * 7
    assert thread.seen_by(through(second, first.admin)).chips == [("a", "executed")]
    assert len(agent.requests) == 2


def test_consoles_on_other_databases_do_not_share_a_channel(ready, layer, tmp_path):
    with redis.Redis.from_url(layer.url) as client, Console(tmp_path, REDIS_URL=layer.url, CONSOLE_SECRET_KEY="shared"):
        listeners = client.pubsub_numsub(*client.pubsub_channels("*approval-console*"))
    assert sorted(count for _, count in listeners) == [1, 2]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"REDIS_URL": ""}, "REDIS_URL"), ({"CONSOLE_SECRET_KEY": "other"}, "different secret key")],
)
def test_a_process_that_cannot_work_with_the_others_is_refused(ready, settings, reason):
    refused = twin(ready[0], **settings).run("serve", "--port", str(free_port()), check=False, timeout=60)
    assert refused.returncode == 1
    assert reason in refused.stderr


def test_a_process_with_a_new_key_joins_if_it_lists_the_old_one(ready):
    with twin(ready[0], CONSOLE_SECRET_KEY="new", CONSOLE_OLD_SECRET_KEYS="shared") as third:
        assert readiness(third)[0] == 200


def test_a_run_outlives_dropped_connections_and_so_does_the_lock(ready, scripted):
    first, gate = ready[0], threading.Event()
    agent = scripted(asking_for("a"), [STARTED, gate, reports("a"), FINISHED])
    thread = first.admin.start(first.admin.register(agent.url))
    first.admin.ok(*thread.submission("approve"))
    eventually(lambda: len(agent.requests) == 2)
    assert drop_connections(first) >= 4
    gate.set()
    assert thread.chips == [("a", "executed")]
    assert twin(first, REDIS_URL="").run("serve", "--port", str(free_port()), check=False, timeout=60).returncode == 1


def test_no_request_is_given_a_connection_that_was_dropped_while_idle(ready):
    first = ready[0]
    first.admin.get("agents/")
    drop_connections(first)
    assert [first.admin.request("GET", "agents/").status_code for _ in range(5)] == [200] * 5


def test_without_its_database_a_process_is_not_ready_until_it_is_back(ready):
    first, url = ready[0], ready[0].env["DATABASE_URL"]
    allow = f"ALTER DATABASE {urlsplit(url).path[1:]} ALLOW_CONNECTIONS {{}}"
    with psycopg.connect(os.environ["TEST_DATABASE_URL"], autocommit=True) as server, psycopg.connect(url) as inside:
        server.execute(allow.format("false"))
        try:
            inside.execute(DROP_OTHER_CONNECTIONS)
            eventually(lambda: readiness(first)[0] == 503 and not readiness(first)[1]["database"], "it to notice")
        finally:
            server.execute(allow.format("true"))
    eventually(lambda: readiness(first)[0] == 200 and first.admin.request("GET", "agents/").is_success, "it to recover")


def test_without_redis_nobody_is_ready_but_news_still_travels(ready, layer, scripted):
    first, second = ready
    layer.process.send_signal(signal.SIGSTOP)  # worse than gone: it accepts connections and says nothing
    try:
        eventually(lambda: readiness(second) == (503, {"database": True, "layer": False, "runner": True}))
        with socket_of(second, first.admin) as inbox:
            inbox.recv(30)
            thread = first.admin.start(first.admin.register(scripted(asking_for("a")).url))
            assert hears(inbox, thread, status="waiting")
    finally:
        layer.kill()
        layer.start()
    eventually(lambda: readiness(second)[0] == 200, "it to reconnect")


def test_a_frozen_process_loses_its_run_and_stores_nothing_when_it_wakes(ready, scripted):
    (first, second), gate = ready, threading.Event()
    agent = scripted(asking_for("a", "b"), [STARTED, reports("a"), gate, reports("b"), FINISHED])
    thread = first.admin.start(first.admin.register(agent.url))
    submission = thread.submission("approve", "approve")
    second.kill()  # so that it is the first that claims the run
    first.admin.ok(*submission)
    eventually(lambda: thread.rows("tool-calls")[0]["status"] == "executed")
    first.process.send_signal(signal.SIGSTOP)
    try:
        second.start()
        elsewhere = thread.seen_by(through(second, first.admin))
        assert errors_of(elsewhere) == ["the console stopped while the agent was working"]
    finally:
        first.process.send_signal(signal.SIGCONT)
    gate.set()
    eventually(lambda: "taken over" in first.log.read_text(), "the first to notice")
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed")]
    assert len(agent.requests) == 2


@pytest.mark.parametrize("outage", [lambda pair: locked_database(pair[0]), lambda pair: paused(*pair)])
def test_after_an_outage_of_both_neither_takes_the_others_runs(ready, scripted, outage):
    gate = threading.Event()
    agent = scripted(always=[STARTED, gate, FINISHED])
    slug = ready[0].admin.register(agent.url)
    threads = [through(each, ready[0].admin).start(slug) for each in ready * 3]
    eventually(lambda: len(agent.requests) == 6)
    with outage(ready):
        time.sleep(5)
    time.sleep(2)
    gate.set()
    assert [errors_of(thread) for thread in threads] == [[]] * 6


def test_a_rules_limit_holds_across_processes(pair, scripted):
    root, agent = pair[0].admin, scripted(always=refunder)
    slug = root.register(agent.url, rules=[SMALL | {"limit": {"count": 7, "per_seconds": 3600}}])
    clients = [through(each, root) for each in pair] * 15
    with ThreadPoolExecutor(len(clients)) as pool:
        threads = list(pool.map(lambda client: client.start(slug, "20"), clients))
    assert sorted(thread.rested(90)["status"] for thread in threads) == ["idle"] * 7 + ["waiting"] * 23
    assert sum("resume" in request for request in agent.requests) == 7
