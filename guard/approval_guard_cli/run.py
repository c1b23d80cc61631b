"""`approval-guard run`, for a step of a pipeline."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import threading

from approval_guard import receipts
from approval_guard.blocking import block_on
from approval_guard.client import Client, Refused
from approval_guard.requests import Permit, Request

from . import DENIED, say
from .waiting import on_stop, permit_for

NOT_APPROVED = 77  # It is EX_NOPERM in `sysexits.h`.
_CANNOT_START = 126
_NOT_FOUND = 127
_LONGEST_TITLE = 80
_QUIET_SECONDS = 3


def run(options: argparse.Namespace) -> int:
    command: list[str] = options.command
    if command[:1] == ["--"]:
        command = command[1:]
    if not command:
        say("Give the command after --, as in: approval-guard run -- make deploy")
        return DENIED
    if shutil.which(command[0]) is None:  # Nobody should have to decide on what cannot run.
        say(f"{command[0]} did not run: there is no such program.")
        return _NOT_FOUND

    arguments = {"command": shlex.join(command), "directory": os.getcwd()}
    call = {"tool": options.tool, "arguments": arguments, "editable": False}
    request = Request(
        Client(),
        [call],
        key=options.key,
        message=options.message or arguments["command"][:_LONGEST_TITLE],
        job=options.job,
        on_waiting=_announce,
    )
    try:
        permit = permit_for(request, options.timeout)
        if permit.arguments != arguments:
            block_on(request.give_back(permit))
            raise Refused("what was approved is not this command.")
    except Refused as refusal:
        advice = ""
        if options.key and request.shown and not request.is_waiting:
            advice = " To ask afresh, use another --key."
        say(f"{command[0]} did not run: {refusal}{advice}")
        return NOT_APPROVED

    try:
        status = _status_of(command)
    except OSError as error:
        block_on(request.give_back(permit))
        say(f"{command[0]} did not run: it could not be started ({error.strerror}).")
        return _CANNOT_START
    _report(request, permit, status)
    return status


def _report(request: Request, permit: Permit, status: int) -> None:
    """The command has run, so nothing that happens here may change the exit status, or say that it has not."""
    # Its output is no part of the receipt, since a pipeline's log often holds secrets.
    receipt = receipts.failed if status else receipts.executed
    delayed = threading.Timer(_QUIET_SECONDS, say, ["The command has run. The console is away, so the report waits."])
    delayed.start()
    try:
        with on_stop(signal.default_int_handler):
            block_on(request.report(permit, receipt(f"It exited with status {status}.")))
    except KeyboardInterrupt:
        say("The command has run, but the console has not been told how it ended.")
    finally:
        delayed.cancel()


def _announce(url: str) -> None:
    say(f"Waiting for a decision at {url}")


def _status_of(command: list[str]) -> int:
    """Run the command, pass on any signal to stop, and give its status as a shell would."""
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if process is None:
            early.append(number)
        elif not (number == signal.SIGINT and os.isatty(0)):  # A terminal has sent its Ctrl-C to the command too.
            process.send_signal(number)

    with on_stop(pass_on):
        process = subprocess.Popen(command, close_fds=False)
        for number in early:
            process.send_signal(number)
        status = process.wait()
    if status < 0:
        return 128 - status
    return status
