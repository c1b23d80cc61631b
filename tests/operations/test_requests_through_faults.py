"""A program that waits meets a restart, a revoked token and a restore."""

import subprocess
import sys

import pytest

from tests.support.requests import GUARD, Program, outcome
from tests.support.server import Console

from .rig import tables_holding

JOB = """
import pathlib, sys, time
from approval_guard import Guard, NotApproved

@Guard().ask
def deploy(target):
    print("began", flush=True)
    while not pathlib.Path(sys.argv[1]).exists():
        time.sleep(0.05)

try:
    deploy("a")
except NotApproved as refusal:
    print(refusal)
"""


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("requests")) as console:
        yield console


@pytest.fixture
def program(console):
    with Program(console) as program:
        yield program


def test_the_decision_and_the_receipt_each_wait_through_a_crash(console, program, tmp_path):
    process = program.start(sys.executable, "-c", JOB, tmp_path / "go on")
    program.waiting()
    console.kill()
    console.start()
    thread = program.decide("approve")
    assert process.stdout.readline() == "began\n"
    console.kill()
    (tmp_path / "go on").touch()
    console.start()
    assert (process.wait(60), process.stdout.read(), thread.chips) == (0, "", [("a", "executed")])


def test_a_command_that_has_run_keeps_its_status_if_its_report_is_given_up(console, program):
    process = program.start(GUARD, "run", "--", "sh", "-c", "echo begun; read line; exit 3", stdin=subprocess.PIPE)
    program.decide("approve")
    assert process.stdout.readline() == "begun\n"
    console.kill()
    try:
        process.stdin.close()
        next(line for line in process.stderr if "has run" in line)
        process.terminate()
        assert (process.wait(60), "has not been told" in process.stderr.read()) == (3, True)
    finally:
        console.start()


def test_a_token_that_is_revoked_during_the_wait_runs_nothing(program, root, tmp_path):
    token = root.ok("POST", "tokens/", {"user": "app", "name": "brief"})
    process = program.start(sys.executable, "-c", JOB, tmp_path, APPROVAL_CONSOLE_TOKEN=token["secret"])
    program.waiting()
    root.ok("POST", f"tokens/{token['id']}/revoke/")
    program.decide("approve")
    [line] = process.communicate(timeout=60)[0].splitlines()
    assert "did not run" in line


def test_after_a_restore_no_approval_that_may_have_been_used_gets_a_permit(console, program, tmp_path):
    under_way = program.ask("done", "begun", "approved", "rejected")
    program.decide("approve", "approve", "approve", "reject")
    under_way.permit(0), under_way.receipt(0), under_way.permit(1)
    undecided = program.ask("undecided")
    console.run("backup", str(tmp_path / "backup"))
    console.kill()
    console.run("restore", str(tmp_path / "backup"), "--replace")
    console.start()

    assert under_way.statuses + undecided.statuses == ["executed", *["unconfirmed"] * 2, "rejected", "unconfirmed"]
    assert (undecided.now()["status"], undecided.thread.status) == ("decided", "idle")
    replies = [under_way.permit(1), under_way.permit(2), undecided.permit(0)]
    assert [outcome(reply)[0] for reply in replies] == [409, 403, 403]
    assert (outcome(under_way.receipt(1)), under_way.statuses[1]) == (200, "executed")


def test_erasing_a_request_leaves_none_of_its_content(console, program, root):
    secret = "kim-4711"
    call = {"tool": "deploy", "arguments": {"target": secret}, "before": {"target": secret}}
    request = program.ask(calls=[call], message=secret, job=secret, on_behalf_of=secret)
    thread = program.decide({"action": "approve", "reason": secret})
    request.permit(0)
    request.receipt(0, result=secret)
    thread.rested()
    console.run("erase", "--on-behalf-of", secret)
    assert (request.statuses, list(tables_holding(console, secret))) == (["executed"], [])
