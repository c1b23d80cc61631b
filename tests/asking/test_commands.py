"""`approval-guard run` and `approval-guard hook`, as processes."""

import json
import signal
import subprocess
import uuid

import pytest

from tests.support.process import free_port
from tests.support.requests import GUARD
from tests.support.waiting import eventually

NOT_APPROVED, DENIED = 77, 2


def statuses(thread):
    return [status for _, status in thread.chips]


@pytest.mark.parametrize(("status", "chip"), [(0, "executed"), (3, "failed")])
def test_a_command_runs_as_it_was_shown_and_passes_its_status_on(program, status, chip):
    script = f'echo "$0"; exit {status}'
    process = program.start(GUARD, "run", "--job", "build 7", "--", "sh", "-c", script, "--timeout; $(id)")
    [item] = program.waiting().batch["items"]
    assert (item["arguments"]["command"], item["editable"]) == (f"sh -c '{script}' '--timeout; $(id)'", False)
    thread = program.decide("approve")
    printed, said = process.communicate(timeout=60)
    assert (process.returncode, printed, statuses(thread)) == (status, "--timeout; $(id)\n", [chip])
    assert f"/threads/{thread.id}/" in said


def test_a_reviewers_reason_stays_one_line_of_text(program):
    process = program.start(GUARD, "run", "--", "echo", "ran")
    program.decide({"action": "reject", "reason": "No.\n::error::\x1b[2J"})
    printed, said = process.communicate(timeout=60)
    assert (process.returncode, printed) == (NOT_APPROVED, "")
    assert said.splitlines()[1:] == ["[Approval Guard] echo did not run: it was rejected. No. ::error::[2J"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_stopped_pipeline_withdraws_its_request(program, number):
    # A shell that starts the tests in the background has them ignore SIGINT, and so would the guard.
    process = program.start("env", "--default-signal=INT", GUARD, "run", "--", "echo", "ran")
    thread = program.waiting()
    process.send_signal(number)
    assert (process.wait(60), process.stdout.read(), statuses(thread)) == (NOT_APPROVED, "", ["cancelled"])


def test_a_signal_reaches_the_running_command(program):
    process = program.start(GUARD, "run", "--", "sh", "-c", "echo begun; exec sleep 60")
    thread = program.decide("approve")
    assert process.stdout.readline() == "begun\n"
    process.terminate()
    assert (process.wait(60), statuses(thread)) == (128 + signal.SIGTERM, ["failed"])


def test_a_retried_step_with_a_key_does_not_run_twice(program):
    step = (GUARD, "run", "--key", "release-7", "--", "echo", "ran")
    first = program.start(*step)
    program.decide("approve")
    assert first.communicate(timeout=60)[0] == "ran\n"
    printed, said = program.start(*step).communicate(timeout=60)
    assert (printed, "already been used" in said) == ("", True)


def test_what_cannot_start_did_not_run(program, tmp_path):
    assert (program.start(GUARD, "run", "--", "no-such-program").wait(60), program.threads()) == (127, [])
    (script := tmp_path / "script").write_text("#!/no/such/shell\n")
    script.chmod(0o700)
    process = program.start(GUARD, "run", "--", script)
    thread = program.decide("approve")
    assert (process.wait(60), statuses(thread)) == (126, ["not_run"])


def event(name="PreToolUse", **fields):
    call = {"tool_name": "Write", "tool_input": {"content": "proposed"}, "tool_use_id": "toolu_1"}
    return {"hook_event_name": name, "session_id": "session-1", "cwd": "/work", **call, **fields}


def hook(program, given, *options, **variables):
    process = program.start(GUARD, "hook", "claude-code", *options, stdin=subprocess.PIPE, **variables)
    if given is not None:
        process.stdin.write(given if isinstance(given, str) else json.dumps(given))
        process.stdin.close()
    return process


def denial(process):
    """The one line with which the hook denies."""
    assert (process.wait(60), process.stdout.read()) == (DENIED, "")
    [line] = process.stderr.read().splitlines()
    return line


@pytest.mark.parametrize(
    ("after", "chip"),
    [
        (event("PostToolUse", tool_input={"content": "edited"}, tool_response={"ok": 1}), "executed"),
        (event("PostToolUseFailure", tool_input={"content": "edited"}, error="Full"), "failed"),
    ],
    ids=["executed", "failed"],
)
def test_the_hook_allows_the_approved_input_once_and_reports(program, after, chip):
    before = hook(program, event())
    thread = program.decide({"action": "approve", "edited_arguments": {"content": "edited"}})
    answer = json.load(before.stdout)["hookSpecificOutput"]
    assert (before.wait(60), answer["permissionDecision"], answer["updatedInput"]) == (
        0,
        "allow",
        {"content": "edited"},
    )
    assert "already been used" in denial(hook(program, event()))
    assert (hook(program, after).wait(60), thread.chips) == (0, [("edited", chip)])


def test_the_hook_denies_with_the_reviewers_reason(program):
    process = hook(program, event())
    program.decide({"action": "reject", "reason": "Use the other file."})
    assert denial(process).endswith("Write did not run: it was rejected. Use the other file.")


@pytest.mark.parametrize(
    "given", ["", "{", "[]", event(tool_input=None), event(tool_use_id=""), event("Stop")], ids=str
)
def test_the_hook_denies_bad_input(program, given):
    assert denial(hook(program, given))
    assert program.threads() == []


def test_the_hook_denies_in_time_whatever_it_waits_for(program):
    nowhere = f"http://127.0.0.1:{free_port()}"
    undecided = hook(program, event(tool_use_id=uuid.uuid4().hex), "--timeout", "2")
    no_console = hook(program, event(), "--timeout", "1", APPROVAL_CONSOLE_URL=nowhere)
    no_input = hook(program, None, "--timeout", "1")
    assert all(map(denial, (undecided, no_console, no_input)))
    eventually(lambda: not program.threads("waiting"))


def test_the_hook_denies_if_the_guard_is_broken(program, tmp_path):
    (tmp_path / "httpx.py").write_text("raise ImportError('half installed')")
    assert "half installed" in denial(hook(program, event(), PYTHONPATH=str(tmp_path)))


def test_a_tool_that_ran_with_other_input_is_not_reported_as_the_approved_call(program):
    before = hook(program, event())
    thread = program.decide("approve")
    assert before.wait(60) == 0
    hook(program, event("PostToolUse", tool_input={"content": "swapped"})).wait(60)
    [call] = thread.rows("tool-calls")
    assert (call["status"], "swapped" in call["result"]) == ("failed", True)


@pytest.mark.parametrize(("ending", "chip"), [("", "executed"), (" --force", "failed")])
def test_the_hook_compares_what_ran_with_masked_arguments(program, ending, chip):
    given = {"token": "sk-live-0123456789", "command": "login sk-live-0123456789 --quiet"}
    before = hook(program, event(tool_input=given))
    thread = program.waiting()
    program.reviewer.ok("POST", f"items/{thread.batch['items'][0]['id']}/reveal/")
    program.decide("approve")
    assert json.load(before.stdout)["hookSpecificOutput"]["updatedInput"] == given
    ran = {**given, "command": given["command"] + ending}
    assert (hook(program, event("PostToolUse", tool_input=ran)).wait(60), statuses(thread)) == (0, [chip])
