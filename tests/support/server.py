"""The console as users run it: a process of its own, on an empty data folder.

With TEST_DATABASE_URL, each console gets a new PostgreSQL database on that server. With TEST_REDIS_URL, it uses Redis.
"""

import os
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg

from .client import Client
from .process import Served

COMMAND = str(Path(sys.executable).with_name("approval-console"))
PASSWORD = "correct horse battery staple"


def clean_environment():
    """This process's environment, less whatever would point a console at real data."""
    own = ("DATABASE_URL", "REDIS_URL", "DJANGO_ALLOW_ASYNC_UNSAFE")
    return {name: value for name, value in os.environ.items() if name not in own and not name.startswith("CONSOLE_")}


class Console(Served):
    def __init__(self, folder, **settings):
        """`settings` are environment variables."""
        super().__init__("console", folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {**clean_environment(), "CONSOLE_DATA_DIR": str(self.folder / "data")}
        self._database, self._clients = None, {}
        if (server := os.environ.get("TEST_DATABASE_URL")) and "DATABASE_URL" not in settings:
            self._database = f"console_test_{uuid.uuid4().hex}"
            self._sql(f"CREATE DATABASE {self._database}")
            self.env["DATABASE_URL"] = urlsplit(server)._replace(path=f"/{self._database}").geturl()
            self.env["REDIS_URL"] = os.environ.get("TEST_REDIS_URL", "")
        self.env.update({name: str(value) for name, value in settings.items()})

    def __exit__(self, *_):
        self.kill()
        for client in self._clients.values():
            client.http.close()
        if self._database:
            self._sql(f"DROP DATABASE {self._database} WITH (FORCE)")

    def _sql(self, statement):
        with psycopg.connect(os.environ["TEST_DATABASE_URL"], autocommit=True) as connection:
            connection.execute(statement)

    def start(self):
        with httpx.Client(base_url=self.url, trust_env=False) as http:
            command = [COMMAND, "serve", "--port", str(self.port)]
            self.launch(command, lambda: http.get("/healthz").is_success, env=self.env)

    def run(self, *arguments, check=True, **options):
        """Run one of the console's commands on the same data."""
        done = subprocess.run([COMMAND, *arguments], env=self.env, capture_output=True, text=True, **options)
        assert not (check and done.returncode), done.stderr
        return done

    def shell(self, code):
        """Run Python against the console's database, with the models imported, and return what it prints."""
        return self.run("shell", "--verbosity", "0", "--command", code).stdout.strip()

    def client(self, name, role="reviewer", *groups):
        if name not in self._clients:
            memberships = [word for group in groups for word in ("--group", group)]
            token = self.run("token", name, "--role", role, *memberships).stdout.strip()
            self._clients[name] = Client(self.url, name, token)
        return self._clients[name]

    @property
    def admin(self):
        return self.client("root", "admin")

    def set_password(self, *names):
        self.shell(f"for u in User.objects.filter(username__in={names!r}): u.set_password({PASSWORD!r}); u.save()")
