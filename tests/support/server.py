"""The console as users run it: a process of its own, on an empty data folder.

With TEST_DATABASE_URL, each console gets a new PostgreSQL database on that server. With TEST_REDIS_URL, it uses Redis.
TEST_COMMAND names another installation's `approval-console`.
"""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg

from .client import Client
from .process import Served
from .shell import Shell

COMMAND = os.environ.get("TEST_COMMAND") or str(Path(sys.executable).with_name("approval-console"))
PASSWORD = "correct horse battery staple"


def clean_environment():
    """This process's environment, less whatever would point a console at real data."""
    own = ("DATABASE_URL", "REDIS_URL", "DJANGO_ALLOW_ASYNC_UNSAFE")
    return {name: value for name, value in os.environ.items() if name not in own and not name.startswith("CONSOLE_")}


@functools.cache
def _migrated_database():
    """Copying this is quicker than migrating for each console."""
    folder = tempfile.mkdtemp(prefix="console-migrated-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    environment = {**clean_environment(), "CONSOLE_DATA_DIR": folder}
    subprocess.run([COMMAND, "migrate"], env=environment, capture_output=True, check=True)
    return Path(folder, "console.sqlite3")


def _sql(statement):
    with psycopg.connect(os.environ["TEST_DATABASE_URL"], autocommit=True) as connection:
        connection.execute(statement)


def _url_of(database):
    return urlsplit(os.environ["TEST_DATABASE_URL"])._replace(path=f"/{database}").geturl()


@functools.cache
def _migrated_template():
    """It is to PostgreSQL what `_migrated_database` is to SQLite."""
    name = f"console_test_{uuid.uuid4().hex}"
    _sql(f"CREATE DATABASE {name}")
    atexit.register(_sql, f"DROP DATABASE {name}")
    with tempfile.TemporaryDirectory() as folder:
        environment = {**clean_environment(), "CONSOLE_DATA_DIR": folder, "DATABASE_URL": _url_of(name)}
        subprocess.run([COMMAND, "migrate"], env=environment, capture_output=True, check=True)
    return name


class Console(Served):
    command = COMMAND

    def __init__(self, folder, **settings):
        """`settings` are environment variables."""
        super().__init__("console", folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {**clean_environment(), "CONSOLE_DATA_DIR": str(self.folder / "data")}
        self._database, self._shell, self._clients = None, None, {}
        if os.environ.get("TEST_DATABASE_URL") and "DATABASE_URL" not in settings:
            self._database = f"console_test_{uuid.uuid4().hex}"
            _sql(f"CREATE DATABASE {self._database}")
            self.env["DATABASE_URL"] = _url_of(self._database)
            self.env["REDIS_URL"] = os.environ.get("TEST_REDIS_URL", "")
        self.env.update({name: str(value) for name, value in settings.items()})

    def __enter__(self):
        database = Path(self.env["CONSOLE_DATA_DIR"], "console.sqlite3")
        if self.command == COMMAND and not (self.env.get("DATABASE_URL") or database.exists()):
            database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            shutil.copyfile(_migrated_database(), database)
        if self.command == COMMAND and self._has_an_empty_postgresql_database():
            _sql(f"DROP DATABASE {self._database} WITH (FORCE)")
            _sql(f"CREATE DATABASE {self._database} TEMPLATE {_migrated_template()}")
        return super().__enter__()

    def __exit__(self, *_):
        self.kill()
        if self._shell:
            self._shell.close()
        for client in self._clients.values():
            client.http.close()
        if self._database:
            _sql(f"DROP DATABASE {self._database} WITH (FORCE)")

    def _has_an_empty_postgresql_database(self):
        if not self._database:
            return False
        with psycopg.connect(_url_of(self._database)) as connection:
            return connection.execute("SELECT to_regclass('django_migrations')").fetchone() == (None,)

    def start(self, *launcher):
        """`launcher` is another command line that does what `approval-console` does."""
        with httpx.Client(base_url=self.url, trust_env=False) as http:
            command = [*(launcher or [self.command]), "serve", "--port", str(self.port)]
            self.launch(command, lambda: http.get("/healthz").is_success, env=self.env)

    def upgrade_to(self, command):
        self.kill()
        self._shell.close()
        self.command, self._shell = command, None
        self.start()

    def run(self, *arguments, check=True, **options):
        """Run one of the console's commands on the same data."""
        done = subprocess.run([self.command, *arguments], env=self.env, capture_output=True, text=True, **options)
        assert not (check and done.returncode), done.stderr
        return done

    def shell(self, code):
        """Run Python against the console's database, with the models imported, and return what it prints."""
        if self._shell and self._shell.env != self.env:
            self._shell.close()
            self._shell = None
        self._shell = self._shell or Shell(self.command, self.env)
        return self._shell.run(code)

    def client(self, name, role="reviewer", *groups):
        if name not in self._clients:
            memberships = [word for group in groups for word in ("--group", group)]
            token = self.shell(f"call_command(*{['token', name, '--role', role, *memberships]})")
            self._clients[name] = Client(self.url, name, token)
        return self._clients[name]

    @property
    def admin(self):
        return self.client("root", "admin")

    def set_password(self, *names):
        self.shell(f"for u in User.objects.filter(username__in={names!r}): u.set_password({PASSWORD!r}); u.save()")

    def expire(self, thread, *positions):
        """Move these items' deadlines to now, so that no test has to race a real one."""
        self.shell(
            f"batch = Batch.objects.filter(thread='{thread.id}').latest('number')\n"
            f"batch.items.filter(position__in={positions}).update(expires_at=(due := now()))\n"
            "Batch.objects.filter(pk=batch.pk, status='open').update(next_expiry=due)"
        )
