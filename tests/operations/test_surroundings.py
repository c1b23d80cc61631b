"""What stands around a console: an outbound proxy, a connection pooler, and a secret key that has changed."""

import os
import shutil
import socket
from urllib.parse import urlsplit

import pytest

from tests.support.agent import Plain
from tests.support.process import Served
from tests.support.server import Console
from tests.support.streams import obedient
from tests.support.waiting import eventually
from tests.team.support import Inbox

from .rig import errors_of, on_postgresql, twin

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
NO_PROXY = {"no_proxy": "", "NO_PROXY": ""}


def test_agents_and_webhooks_go_through_the_proxy_but_loopback_never_does(tmp_path, scripted):
    # To a proxy, a plain HTTP request looks as it does to its server, so a scripted agent can stand in for both.
    proxy, local = (
        scripted(always=lambda body: obedient(body) if "runId" in body else Plain(200)),
        scripted(always=obedient),
    )
    with Console(tmp_path, http_proxy=proxy.url.replace("//", "//me:word@"), **NO_PROXY) as console, Inbox() as inbox:
        root = console.admin
        far, near = root.register("http://agent.invalid/"), root.register(local.url)
        receivers = {"far": "http://hook.invalid/", "near": f"http://{inbox.address}/"}
        for name, url in receivers.items():
            root.ok("POST", "receivers/", {"name": name, "url": url, "events": ["batch.opened"], "agents": [far]})
        people = {"kind": "apprise", "url": f"json://{inbox.address}/", "events": ["batch.opened"], "agents": [far]}
        root.ok("POST", "receivers/", {"name": "people", **people})
        for slug in (far, near):
            thread = root.start(slug, "a")
            thread.submit("approve")
            assert thread.chips == [("a", "executed")]
        inbox.first(2)
        eventually(lambda: len(proxy.requests) == 3)
    assert sorted(each["host"] for each in proxy.headers) == ["agent.invalid", "agent.invalid", "hook.invalid"]
    assert all("proxy-authorization" in each for each in proxy.headers)
    assert len(local.requests) == 2


def test_no_proxy_takes_names_ports_and_ranges(tmp_path):
    direct = ["a.test", "x.a.test", "x.b.test", "c.test:81", "d.test", "10.1.2.3", "[fd00::1]"]
    direct += ["localhost:80", "localhost.", "127.0.0.2", "[::1]", "[::ffff:127.0.0.1]"]
    proxied = ["xa.test", "c.test:82", "11.1.2.3", "localhost.test"]
    listed = "A.test, .b.test,c.test:81,d.test:80,10.0.0.0/8,fd00::/8,"
    console = Console(tmp_path, http_proxy="proxy.invalid:3128", no_proxy=listed, DATABASE_URL="")
    ask = "import httpx2; from approvals.common.outbound import proxy_for\n"
    ask += f"for host in {direct + proxied}: print(proxy_for(httpx2.URL(f'http://{{host}}/')))"
    said = console.run("shell", "--verbosity", "0", "--command", ask).stdout.split()
    assert said == ["None"] * len(direct) + ["http://proxy.invalid:3128"] * len(proxied)


def test_a_proxy_that_cannot_be_used_sends_nothing_and_keeps_its_password(tmp_path):
    settings = {"http_proxy": "ftp://me:hunter2@127.0.0.1:1", "CONSOLE_CONNECT_PATIENCE_SECONDS": 0}
    with Console(tmp_path, **settings, **NO_PROXY) as console:
        thread = console.admin.start(console.admin.register("http://agent.invalid/"))
        (error,) = errors_of(thread)
        assert "the proxy that is set for http is not an http or https address" in error
        assert (thread.rows("runs")[0]["status"], "hunter2" in error + console.log.read_text()) == (
            "undelivered",
            False,
        )


def test_a_proxy_that_never_answers_sends_nothing_and_frees_the_slot(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {"https_proxy": f"127.0.0.1:{silent.getsockname()[1]}", "CONSOLE_CONNECT_PATIENCE_SECONDS": 0}
        with Console(tmp_path, **settings, **NO_PROXY) as console:
            thread = console.admin.start(console.admin.register("https://agent.invalid/"))
            assert errors_of(thread) == ["could not connect to the agent (TimeoutError)"]


class PgBouncer(Served):
    def __init__(self, folder, server):
        super().__init__("pgbouncer", folder)
        password = f"password={server.password}" if server.password else ""
        self._settings = self.folder / "pgbouncer.ini"
        self._settings.write_text(
            f"[databases]\n* = host={server.hostname} port={server.port or 5432} user={server.username} {password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = session\ndefault_pool_size = 50\n"
        )

    def start(self):
        def accepts():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self.launch([PGBOUNCER, *["--user", "nobody"] * (os.geteuid() == 0), self._settings], accepts)


@on_postgresql
@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
def test_a_console_works_through_pgbouncer_in_session_mode(tmp_path, scripted):
    console = Console(tmp_path, REDIS_URL="")
    server = urlsplit(console.env["DATABASE_URL"])
    with PgBouncer(tmp_path, server) as pooler:
        console.env["DATABASE_URL"] = server._replace(netloc=f"{server.username}@127.0.0.1:{pooler.port}").geturl()
        with console:
            thread = console.admin.start(console.admin.register(scripted(always=obedient).url), "a")
            thread.submit("approve")
            assert thread.chips == [("a", "executed")]
            shown = (
                "with connection.cursor() as c: print(c.execute('SHOW idle_in_transaction_session_timeout').fetchone())"
            )
            assert console.shell(shown) == "('30s',)"
            assert "Another process" in twin(console).run("serve", "--port", "0", check=False, timeout=60).stderr
            console.run("backup", tmp_path / "backup")
            console.run("prune")


def test_a_key_that_cannot_open_what_is_stored_is_reported_at_the_start(tmp_path):
    with Console(tmp_path, CONSOLE_SECRET_KEY="first") as console:
        slug = console.admin.register("http://127.0.0.1:9/", headers={"Authorization": "Bearer hunter2"})
        console.admin.ok("POST", "receivers/", {"name": "hook", "url": "http://127.0.0.1:9/"})
        for old_keys, warnings in (("first", 0), ("", 2)):
            console.kill()
            console.env |= {"CONSOLE_SECRET_KEY": "second", "CONSOLE_OLD_SECRET_KEYS": old_keys}
            console.start()
            assert console.log.read_text().count("The secret key cannot open") == warnings
    assert f"the headers of the agent {slug}." in console.log.read_text()
    assert "the receiver hook." in console.log.read_text()
