"""Generated requests, valid and not, against every operation in the OpenAPI schema. None may get a 500."""

import contextlib
import os
from pathlib import Path
from unittest import SkipTest
from urllib.parse import urlsplit

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from tests.support.agent import Plain, ScriptedAgent
from tests.support.server import Console
from tests.support.streams import EDITABLE, STARTED, asking_for, paused, question

EXAMPLES = int(os.environ.get("FUZZ_SCALE", 1)) * 4


@pytest.fixture(scope="module")
def mock():
    with ScriptedAgent(always=asking_for("a", "b", responseSchema=EDITABLE)) as agent:
        yield agent


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory, mock):
    """Generated URLs are replaced by the mock's. In case one slips through, the console can reach nothing else."""
    ports = f"{mock.server_port},{urlsplit(os.environ.get('TEST_REDIS_URL', '')).port or mock.server_port}"
    fence = {"PYTHONPATH": Path(__file__).with_name("fence"), "FENCE_PORTS": ports}
    with Console(tmp_path_factory.mktemp("fuzzed"), **fence) as console:
        yield console


def real_ids(root, mock):
    """By resource, so that requests get past the 404. The test's own token is not among them."""
    mock.replies += [[STARTED, paused(question({"type": "object"}))], asking_for("a"), Plain(429)]
    agent = root.register(mock.url, slug="mock")
    root.start(agent).rested()
    root.start(agent).submit("approve")
    root.start(agent).rested()
    root.ok("POST", "receivers/", {"name": "hook", "kind": "webhook", "url": mock.url, "enabled": False})
    resources = ("threads", "batches", "tool-calls", "findings", "runs", "audit", "receivers")
    ids = {name: [row["id"] for row in root.all(f"{name}/")] for name in resources}
    return ids | {"agents": [agent], "items": [item["id"] for batch in root.all("batches/") for item in batch["items"]]}


def test_no_generated_request_gets_a_server_error(console, root, mock):
    ids, statuses = real_ids(root, mock), set()
    schema = schemathesis.openapi.from_dict(root.get("schema/?format=json"))
    operations = sorted((each.ok() for each in schema.get_all_operations()), key=lambda each: each.method == "delete")

    def send(case, choice):
        known = ids.get(case.path.split("/")[3])
        if known and choice % 4 < 3 and case.path_parameters:
            case.path_parameters[next(iter(case.path_parameters))] = known[choice % len(known)]
        if isinstance(case.body, dict):
            if isinstance(case.body.get("url"), str):
                case.body["url"] = mock.url
            if "agent" in case.body and choice % 2:
                case.body["agent"] = "mock"
        reply = case.call(base_url=console.url, headers=root.headers, allow_redirects=False)
        statuses.add(reply.status_code)
        assert reply.status_code < 500, case.as_curl_command()

    for operation in operations:
        for mode in GenerationMode:
            seeded = settings(
                max_examples=EXAMPLES * (3 if operation.body else 1),
                derandomize=True,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            cases = given(operation.as_strategy(generation_mode=mode), st.integers(0, 99))
            with contextlib.suppress(Unsatisfiable, SkipTest):  # nothing about it can be invalid
                seeded(cases(send))()
    assert len(operations) > 30
    assert statuses >= {200, 201, 400, 404, 409}
    assert "FENCE" not in console.log.read_text()
