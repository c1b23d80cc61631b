"""Registering agents, and keeping their secrets."""

import json
import uuid

import pytest

from tests.support.agent import Plain
from tests.support.streams import executing

URL = "http://127.0.0.1:9/"


def test_secret_headers_reach_the_agent_and_nothing_else(console, root, scripted):
    secret = uuid.uuid4().hex
    agent = scripted(Plain(401, f"The key {secret} is wrong.".encode()))
    slug = root.register(agent.url, headers={"Authorization": f"Bearer {secret}"})
    thread = root.start(slug)
    assert (thread.findings, agent.headers[0]["authorization"]) == ({"not_deliverable"}, f"Bearer {secret}")
    shown = [root.get(f"agents/{slug}/"), thread.rows("findings"), thread.rows("runs")]
    stored = console.shell("print(ascii([*Agent.objects.values(), *AuditEntry.objects.values()]))")
    assert slug in stored
    assert secret not in json.dumps(shown) + stored + console.log.read_text()


def test_a_change_keeps_what_it_leaves_out(root, scripted):
    agent = scripted(executing())
    slug = root.register(agent.url, headers={"X-Key": "kept"}, reviewer_groups=["finance"])
    changed = root.ok("PATCH", f"agents/{slug}/", {"recovery": "automatic"})
    assert (changed["recovery"], changed["reviewer_groups"]) == ("automatic", ["finance"])
    root.start(slug).rested()
    assert agent.headers[0]["x-key"] == "kept"
    assert root.refusal("DELETE", f"agents/{slug}/") == (409, "agent_in_use")


def test_headers_that_cannot_be_decrypted_are_named_and_nothing_is_sent(console, root, scripted):
    agent = scripted()
    slug = root.register(agent.url)
    console.shell(f"Agent.objects.filter(slug={slug!r}).update(sealed_headers='from another key')")
    thread = root.start(slug)
    thread.rested()
    assert ("CONSOLE_SECRET_KEY" in thread.rows("findings")[0]["message"], agent.requests) == (True, [])


@pytest.mark.parametrize(
    "setting",
    [
        {"url": "localhost:9000"},
        {"url": "file:///etc/hosts"},
        {"url": "http://user:password@127.0.0.1/"},
        {"slug": "two words"},
        {"headers": {"X-Key": "a\r\nX-Other: b"}},
        {"headers": {"Content-Length": "1"}},
        {"dialect": "klingon"},
        {"required_approvals": 0},
        {"refusal_pattern": "("},
        {"refusal_pattern": ".*"},
        {"answer_templates": {"approve": True}},
        {"answer_templates": {"approve": "{{nothing}}", "reject": False}},
        {"required_aprovals": 2},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_at_its_field(root, setting):
    reply = root.request("POST", "agents/", {"slug": "never-registered", "url": URL} | setting)
    assert (reply.status_code, [error["attr"] for error in reply.json()["errors"]]) == (400, list(setting))


def test_only_admins_see_an_agents_settings(root, app):
    slug = root.register(URL)
    assert "url" not in app.get(f"agents/{slug}/")
    assert app.refusal("PATCH", f"agents/{slug}/", {"url": URL}) == (403, "permission_denied")


def test_one_command_registers_an_agent(console, root, scripted):
    agent, slug = scripted(executing()), uuid.uuid4().hex
    console.run("agent", slug, agent.url, "--header", "X-Key: a: b")
    assert root.start(slug).status == "idle"
    assert agent.headers[0]["x-key"] == "a: b"
    refused = console.run("agent", slug, "nowhere", check=False)
    assert (refused.returncode, "whole address" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)
