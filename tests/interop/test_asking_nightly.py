"""The recipe for a job that asks once for many calls."""

import sys

import pytest

from tests.support.waiting import eventually

from .asking import Asker
from .trial import edit, reject

DAY = "2030-01-02"
JOB = (sys.executable, "nightly.py", DAY)


@pytest.fixture
def asker(console, tmp_path):
    with Asker(console, tmp_path) as asker:
        asker.save_python("A nightly job", "nightly.py", "nightly_project.py")
        yield asker


def plan(asker, targets):
    (asker.folder / DAY).write_text(targets)


def printed_statuses(job):
    """Give the last word of each of the job's own lines. The guard's lines say why a call did not run."""
    return [line.split()[-1] for line in job.output().splitlines() if "did not run" not in line]


def test_a_job_that_is_killed_twice_runs_each_approved_call_once(asker):
    plan(asker, "a no stuck never b boom")
    job = asker.start(*JOB)
    request = asker.request()
    job.kill()
    assert (request.status, asker.ledger()) == ("waiting", [])

    job = asker.start(*JOB)
    request.decide("approve", reject("No."), "approve", reject("Never."), edit(target="c"), "approve")
    eventually(lambda: "stuck" in asker.ledger(), "the job to get part of the way")
    job.kill()
    assert asker.ledger() == ["a", "stuck"]

    statuses = ["executed", "rejected", "unconfirmed", "rejected", "executed", "failed"]
    for _ in range(2):  # The second of these starts finds nothing left to do.
        assert printed_statuses(asker.start(*JOB)) == statuses
        assert asker.ledger() == ["a", "stuck", "c", "boom"]
    assert len(asker.requests()) == 1
    assert request.chips == [
        ("a", "executed"),
        ("no", "rejected"),
        ("stuck", "running"),  # The console waits for its receipt until `permit_seconds` are over.
        ("never", "rejected"),
        ("c", "executed"),
        ("boom", "failed"),
    ]


def test_a_job_that_comes_back_with_other_calls_runs_nothing(asker):
    plan(asker, "a b")
    job = asker.start(*JOB)
    request = asker.request()
    job.kill()
    request.decide("approve", "approve")

    plan(asker, "b")
    assert "its key belongs to a request with other calls" in asker.start(*JOB).output(status=1)
    assert (len(asker.requests()), asker.ledger()) == (1, [])
