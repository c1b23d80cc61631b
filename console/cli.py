"""The `approval-console` command."""

import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.demo.settings" if sys.argv[1:2] == ["demo"] else "console.settings"
    execute_from_command_line(sys.argv)
