"""Agents whose tokens expire, that route by a session header, or that demand a client certificate."""

import base64
import json
import ssl
import subprocess
from urllib.parse import parse_qs

import pytest

from tests.support.agent import Plain, ScriptedAgent
from tests.support.server import Console
from tests.support.streams import asking_for, executing, obedient
from tests.support.waiting import eventually
from tests.team.support import Inbox

SECRET = "s3cr3t-word"


def token(value, **fields):
    return reply(200, access_token=value, token_type="Bearer", **fields)


def reply(status, **body):
    return Plain(status, json.dumps(body).encode(), {"Content-Type": "application/json"})


def auth_at(issuer, **fields):
    return {
        "type": "oauth2",
        "token_url": f"http://{issuer.address}/",
        "client_id": "c",
        "client_secret": SECRET,
    } | fields


def bearers(agent):
    return [each["authorization"].removeprefix("Bearer ") for each in agent.headers]


def test_a_token_is_used_until_it_is_nearly_spent_and_is_never_shown(console, root, play):
    with Inbox(token("brief", expires_in=60), token("lasting", expires_in=3600)) as issuer:
        headers = {"Authorization": "Bearer fixed", "X-Session": "chat-{{thread_id}}"}
        thread, agent = play(obedient, obedient, obedient, auth=auth_at(issuer, scope="run"), headers=headers)
        thread.submit("approve")
        thread.say("b")
    assert bearers(agent) == ["brief", "lasting", "lasting"]
    assert {each["x-session"] for each in agent.headers} == {f"chat-{thread.id}"}
    asked = issuer.received[0]
    assert parse_qs(asked.body.decode()) == {"grant_type": ["client_credentials"], "scope": ["run"]}
    assert base64.b64encode(f"c:{SECRET}".encode()).decode() in str(asked.headers)
    slug = thread.now()["agent"]
    shown = root.get(f"agents/{slug}/")
    assert shown["has_auth"] is True
    assert SECRET not in json.dumps([shown, root.all(f"audit/?agent={slug}")]) + console.log.read_text()
    assert root.ok("PATCH", f"agents/{slug}/", {"auth": None})["has_auth"] is False


def test_an_issuer_that_fails_is_tried_again_and_nothing_is_sent_meanwhile(play):
    failures = [Plain(503), Plain(200, b"<html>"), reply(200, token_type="Bearer")]
    with Inbox(token("first"), *failures, token("second")) as issuer:
        thread, agent = play(asking_for("a"), executing("a"), auth=auth_at(issuer))
        thread.submit("approve")
    assert (thread.chips, bearers(agent)) == ([("a", "executed")], ["first", "second"])


def test_refused_credentials_stall_the_batch_unsent_and_it_can_be_sent_again(play):
    with Inbox(token("first"), reply(401, error="invalid_client", error_description=SECRET), token("next")) as issuer:
        thread, agent = play(asking_for("a"), executing("a"), auth=auth_at(issuer))
        assert (thread.submit("approve")["status"], len(agent.requests)) == ("blocked", 1)
        run = thread.rows("runs")[-1]
        assert (run["status"], "invalid_client" in run["error"], SECRET in run["error"]) == ("undelivered", True, False)
        thread.recover()
    assert thread.chips == [("a", "executed")]


@pytest.mark.parametrize(
    "failure", [reply(429, error="invalid_request"), reply(400, error="temporarily_unavailable")], ids=["429", "code"]
)
def test_an_issuer_that_says_it_is_busy_is_tried_again(play, failure):
    with Inbox(failure, token("late")) as issuer:
        thread, agent = play(asking_for("a"), auth=auth_at(issuer))
        assert (thread.chips, bearers(agent)) == ([("a", "waiting")], ["late"])


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (reply(400, error="invalid_resource", error_codes=[500011]), "(HTTP 400, invalid_resource, AADSTS500011)"),
        (reply(400, errorCode="invalid_client", errorSummary=SECRET), "(HTTP 400, invalid_client)"),
        (reply(401, errorCode="E0000011"), "(HTTP 401, E0000011)"),
        (reply(200, error="bad_client"), "(HTTP 200, bad_client)"),
        (reply(400, error="lower_case_secret"), "(HTTP 400)"),
        (reply(403, error={"message": SECRET}), "(HTTP 403)"),
        (Plain(404, b"<html>"), "(HTTP 404)"),
        (Plain(302, b"", {"Location": "/login"}), "(HTTP 302), and redirects are not followed"),
    ],
    ids=["Entra", "Okta", "Okta's number", "under 200", "the secret", "an object", "a page", "a redirect"],
)
def test_a_token_error_that_cannot_pass_fails_at_once_with_its_cause(play, refusal, cause):
    with Inbox(refusal) as issuer:
        thread, agent = play(asking_for("a"), auth=auth_at(issuer, client_secret="lower_case_secret"))
        thread.rested()
    [run] = thread.rows("runs")
    assert (run["status"], len(issuer.received), agent.requests) == ("undelivered", 1, [])
    assert run["error"].endswith(cause)


def test_a_token_that_the_agent_refuses_is_not_used_again(play):
    with Inbox(token("revoked", expires_in=3600), token("new", expires_in=3600)) as issuer:
        settings = auth_at(issuer, token_endpoint_auth_method="client_secret_post")
        thread, agent = play(asking_for("a"), Plain(401), executing("a"), auth=settings)
        thread.submit("approve")
        thread.recover()
    assert bearers(agent) == ["revoked", "revoked", "new"]
    assert parse_qs(issuer.received[0].body.decode())["client_secret"] == [SECRET]


@pytest.mark.parametrize(
    ("settings", "attr"),
    [
        ({"auth": {"type": "basic"}}, "auth.type"),
        ({"auth": {"type": "oauth2", "token_url": "http://issuer.invalid/"}}, "auth.token_url"),
        ({"auth": {"type": "oauth2", "token_url": "https://issuer.invalid/", "client_id": " "}}, "auth.client_id"),
        ({"client_certificate": SECRET}, "client_certificate"),
    ],
)
def test_credentials_that_cannot_work_are_refused_at_their_field(root, settings, attr):
    refused = root.request("POST", "agents/", {"slug": "never", "url": "http://127.0.0.1:9/", **settings})
    assert (refused.status_code, refused.json()["errors"][0]["attr"], SECRET in refused.text) == (400, attr, False)


@pytest.mark.slow
def test_a_client_certificate_is_shown_to_an_agent_that_demands_one(tmp_path):
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    for name in ("agent", "console"):
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        subprocess.run([*certify.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    demanding = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "console.crt")
    demanding.load_cert_chain(tmp_path / "agent.crt", tmp_path / "agent.key")
    demanding.verify_mode = ssl.CERT_REQUIRED
    pasted = "".join((tmp_path / f"console.{part}").read_text() for part in ("key", "crt")).replace("\n", " \r\n  ")
    settings = {"SSL_CERT_FILE": tmp_path / "agent.crt", "CONSOLE_CONNECT_PATIENCE_SECONDS": 0}
    with Console(tmp_path, **settings) as console, ScriptedAgent(always=obedient, tls=demanding) as agent:
        root = console.admin
        slug = root.register(agent.url)
        eventually(lambda: root.start(slug, "a").needs_attention)
        assert agent.requests == []
        assert root.ok("PATCH", f"agents/{slug}/", {"client_certificate": pasted})["has_client_certificate"]
        thread = root.start(slug, "a")
        thread.submit("approve")
        assert thread.chips == [("a", "executed")]
