"""Clients that send too much, or read too slowly."""

import http.client
import json
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.client import codes
from tests.support.server import Console
from tests.support.waiting import eventually

from .firehose import PIECE, PIECES

LIMIT = 10 * 1024 * 1024


def opened(port, head):
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.sendall(head.replace("\n", "\r\n").encode() + b"\r\nHost: 127.0.0.1\r\n\r\n")
    return connection


def reply_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply


@pytest.mark.parametrize("path", ["/api/v1/threads/", "/agui/any/", "/login/"])
def test_an_oversized_request_is_refused_before_its_body_is_sent(console, path):
    with opened(console.port, f"POST {path} HTTP/1.1\nContent-Length: {LIMIT + 1}\nExpect: 100-continue") as connection:
        assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 413"
        error = {"code": "request_too_large", "detail": "The request is larger than 10,485,760 bytes.", "attr": None}
        assert json.load(reply_on(connection)) == {"type": "client_error", "errors": [error]}


def test_a_chunked_request_is_refused_as_soon_as_it_passes_the_limit(console):
    with opened(console.port, "POST /api/v1/threads/ HTTP/1.1\nTransfer-Encoding: chunked") as connection:
        connection.sendall(b"%x\r\n" % (LIMIT * 100) + b" " * (LIMIT + 1))
        assert reply_on(connection).status == 413


def test_a_client_that_sends_it_all_first_still_reads_the_refusal(root):
    reply = root.http.post("threads/", content=b" " * 3 * LIMIT)
    assert (reply.status_code, codes(reply)) == (413, ["request_too_large"])
    assert root.get("agents/")


def test_a_request_of_exactly_the_limit_is_read(root):
    reply = root.http.post("threads/", content=b"{}".ljust(LIMIT), headers={"Content-Type": "application/json"})
    assert (reply.status_code, set(codes(reply))) == (400, {"required"})


def test_readiness_answers_a_probe_that_comes_by_address(console):
    assert httpx.get(f"{console.url}/healthz", headers={"Host": "pod:8000"}, trust_env=False).status_code == 200


@pytest.fixture(scope="module")
def firehose(tmp_path_factory):
    settings = {"DATABASE_URL": "", "CONSOLE_SLOW_READER_SECONDS": 3, "DJANGO_SETTINGS_MODULE": "console.settings"}
    server = Console(tmp_path_factory.mktemp("firehose"), **settings)
    command = [sys.executable, "-m", "tests.operations.firehose", str(server.port)]
    server.process = subprocess.Popen(command, env=server.env, cwd=Path(__file__).parents[2])
    try:
        eventually(lambda: progress(server), "the server to start", 120)
        yield server
    finally:
        server.kill()


def progress(server):
    return httpx.get(f"{server.url}/sent", trust_env=False).json()


def test_a_stream_waits_for_a_slow_reader_and_loses_nothing(firehose):
    with opened(firehose.port, "GET / HTTP/1.1") as connection:
        reply = reply_on(connection)
        for read in range(PIECES):
            assert reply.read(len(PIECE)) == PIECE
            if read == 100:
                assert progress(firehose)["sent"] < PIECES * 0.9
        assert reply.read() == b""


def test_a_stream_that_fails_halfway_is_cut_and_not_left_hanging(firehose):
    with pytest.raises((httpx.ReadError, httpx.RemoteProtocolError)):
        httpx.get(f"{firehose.url}/broken", trust_env=False, timeout=30)


@pytest.mark.parametrize(
    "upgrade",
    ["", "\nUpgrade: websocket\nConnection: Upgrade\nSec-WebSocket-Version: 13\nSec-WebSocket-Key: " + "A" * 22 + "=="],
    ids=["stream", "socket"],
)
def test_a_client_that_stops_reading_is_dropped_with_little_buffered(firehose, upgrade):
    with opened(firehose.port, f"GET / HTTP/1.1{upgrade}") as connection:
        connection.recv(1)
        eventually(lambda: progress(firehose)["dropped"], "it to be dropped")
    assert progress(firehose)["sent"] < PIECES / 2
