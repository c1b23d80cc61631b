"""Writing and loading `pg_dump` archives, with client tools that need not be of the server's version."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management.base import CommandError
from django.db import connection
from psycopg.conninfo import make_conninfo

from approvals.maintenance import restoring
from approvals.models import Thread

# PostgreSQL does not promise that what newer tools write loads on an older server. It has been tried up to this one.
_NEWEST_TRIED = 18
_SETTING = re.compile(rb"SET (\w+) = ")
_FIRST_OBJECT = (b"ALTER ", b"CREATE ", b"DROP ")


def write(target: Path) -> None:
    """Dump the database. Refuse unless the tools that are installed could also restore it onto this server."""
    server = _server_version()
    dumping = _version_of("pg_dump")
    restoring_with = _version_of("pg_restore")
    if not server <= dumping <= restoring_with <= max(server, _NEWEST_TRIED):
        raise CommandError(
            f"With pg_dump {dumping} and pg_restore {restoring_with}, a backup of PostgreSQL {server} cannot be made "
            f"and restored. {_what_to_install()}"
        )
    _run_on_database("pg_dump", "--format=custom", f"--file={target}")


def migrations_in(source: Path) -> list[tuple[str, str]]:
    """Return the app and the name of each migration that the archive's database had. Refuse any but a console's."""
    version = _version_of("pg_restore")
    try:
        contents = _run("pg_restore", "--list", str(source))
    except CommandError as error:
        raise CommandError(
            f"{source} is damaged, or was made by newer tools than pg_restore {version}. In that case, install "
            f"PostgreSQL's client tools of the version that made it. {error}"
        ) from None
    if Thread._meta.db_table not in contents:
        raise CommandError(f"{source} is no console's backup.")
    rows = _run("pg_restore", "--data-only", "--table=django_migrations", "--file=-", str(source))
    return re.findall(r"^\d+\t(\w+)\t(\w+)\t", rows, re.MULTILINE)


def load(source: Path) -> None:
    """Replace the console's tables in one transaction, so that a failure leaves the database as it was."""
    # A newer release's tables are not in the backup, so `--clean` would leave them.
    ours = {model._meta.db_table for model in apps.get_models(include_auto_created=True)} | {"django_migrations"}
    with tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as folder:
        script = Path(folder, "restore.sql")
        _run("pg_restore", "--clean", "--if-exists", "--no-owner", "--no-privileges", f"--file={script}", str(source))
        _disable_unknown_settings(script)
        # Before version 15, psql's `--single-transaction` commits after an error of psql's own.
        steps = [
            "--command=BEGIN",
            f"--command=DROP TABLE IF EXISTS {', '.join(sorted(ours))} CASCADE",
            f"--file={script}",
            "--command=RESET search_path",
            f"--command={restoring.MARK_PENDING}",
            "--command=COMMIT",
        ]
        _run_on_database("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", *steps)


def _disable_unknown_settings(script: Path) -> None:
    """The script opens by setting options of the tools' own version. Make a comment of each that the server lacks."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT name FROM pg_settings")
        known = {name.lower().encode() for (name,) in cursor.fetchall()}
    with script.open("r+b") as file:
        while (line := file.readline()) and not line.startswith(_FIRST_OBJECT):
            setting = _SETTING.match(line)
            if setting and setting[1].lower() not in known:
                file.seek(-len(line), os.SEEK_CUR)
                file.write(b"--" + line[2:])  # It keeps its length, so the rest of a large file need not move.


def _server_version() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SHOW server_version_num")
        return int(cursor.fetchone()[0]) // 10_000


def _version_of(program: str) -> int:
    version = re.search(r"\d+", _run(program, "--version"))
    if not version:
        raise CommandError(f"{program} does not say which version it is. {_what_to_install()}")
    return int(version[0])


def _what_to_install() -> str:
    server = _server_version()
    return f"Install the client tools of PostgreSQL {server} (postgresql-client-{server}), and put them first on PATH."


def _run_on_database(program: str, *arguments: str) -> None:
    """Run one of PostgreSQL's tools on the console's database. The password stays out of the process list."""
    given = connection.get_connection_params()
    address = {name: value for name, value in given.items() if isinstance(value, str | int)}
    if "password" in address:
        password = {"PGPASSWORD": str(address.pop("password"))}
    else:
        password = {}
    _run(program, "--no-password", f"--dbname={make_conninfo('', **address)}", *arguments, **password)


def _run(*command: str, **environment: str) -> str:
    if not shutil.which(command[0]):
        raise CommandError(f"{command[0]} is not installed. {_what_to_install()}")
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise CommandError(f"{command[0]} failed: {done.stderr.strip()[-1000:]}")
    return done.stdout
