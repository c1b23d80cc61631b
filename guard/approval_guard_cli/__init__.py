"""The `approval-guard` command.

It is a package of its own, which imports the guard only inside `main`. A coding agent runs its tool if a hook exits
with 1, so even a broken installation must exit with 2.
"""

import argparse
import math
import sys

DENIED = 2


def main() -> int:
    try:
        options = _parser().parse_args()
        if options.form == "run":
            from .run import run

            return run(options)
        from .claude_code import hook

        return hook(options.timeout)
    except (Exception, KeyboardInterrupt) as error:
        say(f"Nothing may run, because the guard failed ({type(error).__name__}: {error}).")
        return DENIED


def say(text: str) -> None:
    """Write one line to standard error. A reviewer's words cannot start another, nor steer a terminal."""
    line = "".join(character for character in " ".join(text.split()) if character.isprintable())
    print(f"[Approval Guard] {line}", file=sys.stderr, flush=True)


def _parser() -> argparse.ArgumentParser:
    settings = "It reads APPROVAL_CONSOLE_URL, APPROVAL_CONSOLE_TOKEN and APPROVAL_CONSOLE_AGENT."
    parser = argparse.ArgumentParser("approval-guard", description=f"Asks Approval Console first. {settings}")
    forms = parser.add_subparsers(dest="form", required=True)

    about = "Run a command once it is approved. It exits with the command's status, or with 77 if it was not approved."
    run = forms.add_parser("run", help="run a command once it has been approved", description=about)
    run.add_argument("--timeout", type=_seconds, metavar="S", help="give up after this many seconds (default: never)")
    run.add_argument("--message", default="", help="tell reviewers what it is for")
    run.add_argument("--job", default="", help="name the pipeline's run, which links its requests")
    run.add_argument("--tool", default="run", help="the name that reviewers and rules see (default: run)")
    run.add_argument("--key", default="", help="name this step, so that a retry of it cannot run it twice")
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")

    about = "Ask before a coding agent's tool runs, and report afterwards. Any failure is a denial."
    hook = forms.add_parser("hook", help="be a coding agent's hook", description=about)
    hook.add_argument("host", choices=["claude-code"])
    about = "deny after this many seconds, which must be 10 less than the host's own timeout (default: 540)"
    hook.add_argument("--timeout", type=_seconds, default=540, metavar="S", help=about)
    return parser


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 365 * 24 * 3600:
        raise argparse.ArgumentTypeError(f"give a number of seconds, above 0 and up to a year, and not {text!r}")
    return seconds
