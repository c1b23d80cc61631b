"""One setting makes agents, issuers and receivers trust a company's own certificate authority."""

import json
import ssl
import subprocess

import pytest

from tests.support.agent import Plain, ScriptedAgent
from tests.support.server import Console
from tests.support.streams import obedient
from tests.support.waiting import eventually
from tests.team.support import Inbox

pytestmark = pytest.mark.slow

TOKEN = Plain(200, json.dumps({"access_token": "given", "token_type": "Bearer"}).encode())


def certified(folder, name):
    """Return a new authority's file, and the context of a server on loopback that it has certified."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    authority = f"-keyout {name}.key -out {name}.pem -subj /CN={name} -addext keyUsage=keyCertSign"
    server = f"-keyout server.key -out server.pem -subj /CN=server -CA {name}.pem -CAkey {name}.key"
    server += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for options in (authority, server):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return folder / f"{name}.pem", context


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authorities")
    return {name: certified(folder, name) for name in ("company", "system", "stranger")}


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory, servers):
    settings = {"CONSOLE_CA_FILE": servers["company"][0], "SSL_CERT_FILE": servers["system"][0]}
    settings["SSL_CERT_DIR"] = damaged = tmp_path_factory.mktemp("damaged")  # It must not spoil the other files.
    (damaged / "0123abcd.0").write_text("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n")
    with Console(tmp_path_factory.mktemp("trust"), CONSOLE_CONNECT_PATIENCE_SECONDS=0, **settings) as console:
        yield console


def auth_at(issuer):
    return {"type": "oauth2", "token_url": f"https://{issuer.address}/", "client_id": "c", "client_secret": "s3cr3t"}


def add_and_test(root, kind, url):
    route = "receivers/{id}/".format(**root.ok("POST", "receivers/", {"name": url[-20:], "kind": kind, "url": url}))
    root.ok("POST", f"{route}test/")
    return route


@pytest.mark.parametrize("authority", ["company", "system"])
def test_an_agent_and_its_issuer_are_trusted(root, servers, authority):
    tls = servers[authority][1]
    with Inbox(TOKEN, tls=tls) as issuer, ScriptedAgent(always=obedient, tls=tls) as agent:
        assert root.start(root.register(agent.url, auth=auth_at(issuer)), "a").chips == [("a", "waiting")]
    assert agent.headers[0]["authorization"] == "Bearer given"


def test_no_other_agent_or_issuer_is_trusted(root, servers):
    tls = servers["stranger"][1]
    with Inbox(TOKEN, tls=tls) as issuer, ScriptedAgent(always=obedient, tls=tls) as agent:
        for settings, cause in (({}, "CERTIFICATE_VERIFY_FAILED"), ({"auth": auth_at(issuer)}, "CONSOLE_CA_FILE")):
            thread = root.start(root.register(agent.url, **settings), "a")
            thread.rested()
            assert cause in thread.rows("runs")[0]["error"]
    assert (issuer.received, agent.requests) == ([], [])


@pytest.mark.parametrize(("kind", "scheme"), [("webhook", "https"), ("apprise", "jsons")])
@pytest.mark.parametrize("authority", ["company", "system", "stranger"])
def test_receivers_are_trusted_alike(root, servers, authority, kind, scheme):
    with Inbox(tls=servers[authority][1]) as inbox:
        route = add_and_test(root, kind, f"{scheme}://{inbox.address}/")
        eventually(lambda: inbox.received or root.get(route)["last_error"], "an attempt", 60)
        root.ok("DELETE", route)
    assert bool(inbox.received) == (authority != "stranger")
