"""One lasting `approval-console shell` for a console, since starting a new one for each step takes over a second."""

import json
import subprocess

_LOOP = """
import contextlib, io, json, sys, traceback
from django.core.management import call_command
from django.db import connection
from django.utils.timezone import now
for line in sys.stdin:
    printed, error = io.StringIO(), ""
    try:
        with contextlib.redirect_stdout(printed):
            exec(json.loads(line), dict(globals()))
    except Exception:
        error = traceback.format_exc()
    connection.close()
    if connection.vendor == "postgresql":
        connection.close_pool()
    print(json.dumps([printed.getvalue(), error]), flush=True)
"""


class Shell:
    def __init__(self, command, env):
        self.env = dict(env)
        arguments = [command, "shell", "--verbosity", "0", "--command", _LOOP]
        self._process = subprocess.Popen(arguments, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, code):
        print(json.dumps(code), file=self._process.stdin, flush=True)
        printed, error = json.loads(self._process.stdout.readline())
        assert not error, error
        return printed.strip()

    def close(self):
        with self._process:
            self._process.kill()
