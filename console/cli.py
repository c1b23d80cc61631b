"""The `approval-console` command."""

import os
import sys

from django.core.management import execute_from_command_line

from approvals.services import outages


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.demo.settings" if sys.argv[1:2] == ["demo"] else "console.settings"
    try:
        execute_from_command_line(sys.argv)
    except Exception as error:
        if "--traceback" in sys.argv or not outages.is_outage(error):
            raise
        sys.exit(f"The command could not finish: {outages.cause_of(error)}.")
