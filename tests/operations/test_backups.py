"""A backup restores or is refused when it is made, and a restore that cannot go on changes nothing.

TEST_POSTGRESQL_TOOLS may list folders, as PATH does, each with the real client tools of a newer PostgreSQL.
"""

import os
import shutil

import pytest

from tests.support.server import Console

from .rig import on_postgresql

pytestmark = pytest.mark.slow

REAL_TOOLS = [each for each in os.environ.get("TEST_POSTGRESQL_TOOLS", "").split(os.pathsep) if each]
EDITING_THE_SCRIPT = (
    '"$REAL" "$@" || exit; for each; do case $each in --file=/*) sed -i \'{}\' "${{each#*=}}";; esac; done'
)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A console that is not serving, and a backup from before the user `late` was added."""
    folder = tmp_path_factory.mktemp("backups")
    with Console(folder) as console:
        console.kill()
        console.run("backup", str(folder / "backup"))
        yield console, str(folder / "backup")


@pytest.fixture
def console(stopped):
    console, _ = stopped
    console.shell("User.objects.get_or_create(username='late')")
    path = console.env["PATH"]
    yield console
    console.env["PATH"] = path


@pytest.fixture
def backup(stopped):
    return stopped[1]


def has_late(console):
    return console.shell("print(User.objects.filter(username='late').exists())") == "True"


def put_first(console, folder):
    console.env["PATH"] = f"{folder}{os.pathsep}{console.env['PATH']}"


def stand_in(console, folder, program, script):
    (folder / program).write_text(f"#!/bin/sh\nREAL={shutil.which(program)}\n{script}\n")
    (folder / program).chmod(0o700)
    put_first(console, folder)


def test_the_backup_of_a_newer_release_is_refused_before_anything_is_replaced(console, tmp_path):
    future = "from django.db.migrations.recorder import MigrationRecorder\n"
    future += "MigrationRecorder(connection).record_{}('approvals', '9999_x')"
    console.shell(future.format("applied") + "; User.objects.filter(username='late').update(username='other')")
    console.run("backup", str(tmp_path / "newer"))
    console.shell(future.format("unapplied") + "; User.objects.filter(username='other').update(username='late')")
    refused = console.run("restore", str(tmp_path / "newer"), "--replace", check=False)
    assert "the backup of a newer release (at 9999_x)" in refused.stderr
    assert has_late(console)


@on_postgresql
@pytest.mark.parametrize(("program", "version"), [("pg_dump", 13), ("pg_dump", 99), ("pg_restore", 13)])
def test_tools_that_might_not_restore_a_backup_make_none(console, tmp_path, program, version):
    stand_in(console, tmp_path, program, f"echo '{program} (PostgreSQL) {version}.1'")
    refused = console.run("backup", str(tmp_path / "backup"), check=False)
    assert f"{program} {version}" in refused.stderr
    assert "Install the client tools of PostgreSQL" in refused.stderr
    assert not (tmp_path / "backup").exists()


@on_postgresql
def test_a_setting_that_only_newer_tools_know_does_not_stop_a_restore(console, backup, tmp_path):
    stand_in(console, tmp_path, "pg_restore", EDITING_THE_SCRIPT.format("/^SET lock_timeout/a SET new_timeout = 0;"))
    console.run("restore", backup, "--replace")
    assert not has_late(console)


@on_postgresql
@pytest.mark.parametrize("last_line", ["SELECT 1/0;", r"\\\\unknown"], ids=["the server's", "psql's"])
def test_an_error_at_the_end_of_a_restore_changes_nothing(console, backup, tmp_path, last_line):
    stand_in(console, tmp_path, "pg_restore", EDITING_THE_SCRIPT.format(f"$a {last_line}"))
    assert "psql failed" in console.run("restore", backup, "--replace", check=False).stderr
    assert has_late(console)


@on_postgresql
@pytest.mark.parametrize("tools", REAL_TOOLS)
def test_a_backup_from_newer_tools_restores_with_them_and_older_ones_say_what_to_install(console, tmp_path, tools):
    usual, file = console.env["PATH"], str(tmp_path / "backup")
    put_first(console, tools)
    console.run("backup", file)
    console.shell("User.objects.filter(username='late').delete()")
    console.run("restore", file, "--replace")
    assert has_late(console)
    console.env["PATH"] = usual
    assert "install PostgreSQL's client tools" in console.run("restore", file, "--replace", check=False).stderr
    assert has_late(console)
