"""The recipe for OpenAI's Agents SDK."""

import pytest

from .asking import PINS, Asker
from .releases import python_environment
from .trial import edit, reject


@pytest.fixture(scope="module")
def python():
    return python_environment(PINS / "openai-agents-0.30.0.txt") / "bin" / "python"


@pytest.fixture
def asker(console, tmp_path):
    with Asker(console, tmp_path) as asker:
        asker.save_python("OpenAI Agents SDK", "agent.py", "openai_project.py")
        yield asker


def test_the_tool_runs_with_the_reviewers_edit(asker, python):
    agent = asker.start(python, "agent.py")
    request = asker.request()
    assert (request.chips, asker.ledger()) == ([("staging", "waiting")], [])

    request.decide(edit(target="canary"))
    assert "The model read: deployed canary" in agent.output()
    assert (request.chips, asker.ledger()) == ([("canary", "executed")], ["canary"])
    assert request.results == ["deployed canary"]


def test_the_model_reads_why_its_call_was_rejected(asker, python):
    agent = asker.start(python, "agent.py")
    request = asker.request()
    request.decide(reject("Not on a Friday."))
    assert "The model read: [Approval Guard] deploy did not run: it was rejected. Not on a Friday." in agent.output()
    assert (request.chips, asker.ledger()) == ([("staging", "rejected")], [])
