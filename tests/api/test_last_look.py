"""What changes while the console is connecting still stops an approval."""

import socket

import psutil
import pytest

from tests.support.streams import asking_for, executing
from tests.support.waiting import eventually


def expire(console, thread):
    console.expire(thread, 0)


def ask_for_a_second_person(console, thread):
    console.admin.ok("PATCH", f"agents/{thread.now()['agent']}/", {"required_approvals": 2})


def is_connecting(console, port):
    connections = psutil.Process(console.process.pid).net_connections()
    return any(each.status == psutil.CONN_SYN_SENT and each.raddr.port == port for each in connections)


@pytest.mark.parametrize("change", [expire, ask_for_a_second_person])
def test_an_approval_that_lapses_while_connecting_is_not_sent(play, console, root, change):
    thread, agent = play(asking_for("a"))
    submission = thread.submission("approve")
    agent.stop()
    address = ("127.0.0.1", agent.server_port)
    # With the backlog full, the console's connection has to wait.
    with socket.create_server(address, backlog=0) as slow, socket.create_connection(address):
        root.ok(*submission)
        eventually(lambda: is_connecting(console, agent.server_port), "the console to connect")
        change(console, thread)
        slow.accept()[0].close()
        slow.settimeout(30)
        with slow.accept()[0] as connection, connection.makefile("rb") as received:
            assert received.read().endswith(b"\r\n\r\n")
    assert (thread.status, thread.chips) == ("blocked", [("a", "not_run")])
    assert thread.rows("runs")[1]["sent_at"] is None
    assert "resume.sent" not in [entry["action"] for entry in thread.rows("audit")]


def test_a_notice_says_that_the_decisions_went_to_another_address(play, root, scripted):
    thread, _ = play(asking_for("a"))
    thread.rested()
    root.ok("PATCH", f"agents/{thread.now()['agent']}/", {"url": scripted(executing("a")).url})
    assert not thread.submit("approve")["needs_attention"]
    assert (thread.findings, thread.chips) == ({"agent_url_changed"}, [("a", "executed")])
