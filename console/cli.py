"""The `approval-console` command."""

import os
import sys
from importlib.metadata import version

from django.core.management import execute_from_command_line

from approvals.common import outages

from .overview import overview

_OWN_SETTINGS = {"demo": "console.demo.settings", "probe": "console.probe_settings"}


def main() -> None:
    arguments = sys.argv[1:]
    command = next(iter(arguments), "")
    os.environ["DJANGO_SETTINGS_MODULE"] = _OWN_SETTINGS.get(command, "console.settings")
    if arguments == ["version"] or "--version" in arguments:
        print(f"approval-console {version('approval-console')}")
    elif arguments in ([], ["help"], ["--help"], ["-h"]):
        print(overview())
    else:
        _run_command()


def _run_command() -> None:
    try:
        execute_from_command_line(sys.argv)
    except Exception as error:
        if "--traceback" in sys.argv or not outages.is_outage(error):
            raise
        sys.exit(f"The command could not finish: {outages.cause_of(error)}.")
