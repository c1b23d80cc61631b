"""Storage grows with the conversation, though every request and snapshot repeats all of it."""

import json
import os
import sqlite3
import time
import uuid
from contextlib import closing

import pytest

from tests.support.agent import Plain
from tests.support.server import Console
from tests.support.streams import FINISHED, STARTED, asking_for, executing, says, snapshot

from .rig import sqlite_file, stored_bytes

TURNS, LENGTH = 60, 2000


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("storage")) as console:
        yield console


def talkative(snapshots, *, new_ids):
    def reply(request):
        said = {"id": uuid.uuid4().hex, "role": "assistant", "content": "é\n" + os.urandom(LENGTH // 2).hex('"', 50)}
        earlier = [each | {"id": uuid.uuid4().hex} if new_ids else each for each in request["messages"]]
        snapshots.append(json.dumps(snapshot(*earlier, said), ensure_ascii=False, separators=(" , ", ":")))
        return [STARTED, *says(said["content"], said["id"]), f"data: {snapshots[-1]}\n\n".encode(), FINISHED]

    return reply


def converse(root, agent, turns):
    thread = root.start(root.register(agent.url))
    for _ in range(turns - 1):
        thread.say("more")
    thread.rested()
    return thread


@pytest.mark.parametrize("new_ids", [False, True])
def test_a_long_thread_takes_little_room_and_reads_back_exactly(console, root, scripted, new_ids):
    converse(root, scripted(always=talkative([], new_ids=False)), 4)  # each table's first pages are no part of it
    snapshots, before = [], stored_bytes(console)
    agent = scripted(always=talkative(snapshots, new_ids=new_ids))
    thread = converse(root, agent, TURNS)
    assert stored_bytes(console) - before < 10 * TURNS * LENGTH
    stored = [root.get(f"runs/{run['id']}/")["request"] for run in thread.rows("runs")]
    assert list(map(json.dumps, stored)) == list(map(json.dumps, agent.requests))
    events = [event["data"] for event in root.all(f"threads/{thread.id}/events/")]
    assert [event for event in events if "MESSAGES_SNAPSHOT" in event] == snapshots


def test_a_long_resume_is_sent_again_as_it_was(root, scripted):
    agent = scripted(asking_for("a"), Plain(429), executing("a"))
    thread = root.start(root.register(agent.url), "long " * 2000)
    thread.submit("approve")
    thread.recover()
    assert agent.requests[1] | {"runId": ""} == agent.requests[2] | {"runId": ""}


def test_pruning_keeps_the_pieces_of_later_turns_and_gives_the_rest_back(console, root, scripted):
    def with_state(request):
        return [STARTED, {"type": "STATE_SNAPSHOT", "snapshot": {"new": os.urandom(500_000).hex()}}, FINISHED]

    agent = scripted(always=with_state)
    thread = converse(root, agent, 10)
    console.shell(f"Run.objects.filter(thread='{thread.id}', number__lt=10).update(finished_at='2020-01-01T00:00Z')")
    before = stored_bytes(console)
    console.run("prune", "--days", "30")
    assert stored_bytes(console) < before - 4_000_000
    if not console.env.get("DATABASE_URL"):
        files = sqlite_file(console).parent.glob("console.sqlite3*")
        assert sum(each.stat().st_size for each in files) < before - 3_000_000
    requests = [root.get(f"runs/{run['id']}/")["request"] for run in thread.rows("runs")]
    assert requests == [None] * 9 + agent.requests[-1:]
    thread.say("and more")
    assert root.get(f"runs/{thread.rows('runs')[-1]['id']}/")["request"] == agent.requests[-1]


def test_a_turn_that_begins_while_pruning_seeks_unused_pieces_is_not_held_up_and_keeps_its_own(console, root, scripted):
    agent = scripted(always=talkative([], new_ids=False))
    thread = converse(root, agent, 5)
    console.shell(f"""
import httpx
url, replies = "{console.url}/api/v1/threads/{thread.id}/messages/", []

def say_after_reading_the_events(execute, sql, *rest):
    result = execute(sql, *rest)
    if sql.startswith('SELECT "approvals_event"."packed_data"') and not replies:
        replies.append(httpx.post(url, json=dict(message="more"), headers={root.headers}, timeout=20, trust_env=False))
    return result

Run.objects.filter(thread="{thread.id}").update(finished_at="2020-01-01T00:00Z")
with connection.execute_wrapper(say_after_reading_the_events):
    call_command("prune", "--days", "30")
""")
    thread.rested()
    assert [root.get(f"runs/{run['id']}/")["request"] for run in thread.rows("runs")] == [None] * 5 + agent.requests[5:]
    assert len(agent.requests) == 6


KILLED_BEFORE = """
import os, signal
from django.core.management import call_command
from django.db import connection

def kill(execute, sql, *rest):
    if sql.startswith({!r}):
        os.kill(os.getpid(), signal.SIGKILL)
    return execute(sql, *rest)

with connection.execute_wrapper(kill):
    call_command("prune", "--days", "30")
"""


@pytest.mark.slow
@pytest.mark.parametrize("statement", ['UPDATE "approvals_run"', 'DELETE FROM "approvals_piece"'])
def test_a_prune_that_was_killed_is_on_the_trail_and_the_next_finishes_it(console, root, scripted, statement):
    thread = converse(root, scripted(always=talkative([], new_ids=False)), 5)
    console.shell(f"Run.objects.filter(thread='{thread.id}').update(finished_at='2020-01-01T00:00Z')")
    count_pieces = f"print(Piece.objects.filter(thread='{thread.id}').count())"
    entries = len(root.all("audit/?action=data.pruned"))
    assert console.run("shell", "--command", KILLED_BEFORE.format(statement), check=False).returncode == -9
    assert console.shell(count_pieces) != "0"
    assert len(root.all("audit/?action=data.pruned")) == entries + 1
    console.run("prune", "--days", "30")
    assert console.shell(count_pieces) == "0"


def test_pruning_holds_up_no_write_while_another_program_reads(console, root):
    if console.env.get("DATABASE_URL"):
        pytest.skip("only SQLite has a log to empty")
    with closing(sqlite3.connect(sqlite_file(console), isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM approvals_agent").fetchall()
        root.register("http://127.0.0.1:9/")
        began = time.monotonic()
        console.shell("call_command('prune')")
        assert time.monotonic() - began < 15  # it would wait for the reader for 30 seconds, with the write lock


def test_a_conversation_cannot_grow_without_end(tmp_path, scripted):
    with Console(tmp_path, CONSOLE_MAX_REQUEST_BYTES=10_000) as console:
        thread = console.admin.start(console.admin.register(scripted(always=[STARTED, FINISHED]).url))
        for _ in range(5):
            thread.say("x" * 9500)
        refusal = console.admin.refusal("POST", f"threads/{thread.id}/messages/", {"message": "x" * 9500})
        assert (refusal, thread.status, len(thread.rows("runs"))) == ((413, "thread_too_long"), "idle", 6)
