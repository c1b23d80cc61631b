"""Each build has a version that rises, and the command says what it is and what it can do."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.server import Console

ROOT = Path(__file__).parents[2]
BUILD_FILES = ("pyproject.toml", "guard/pyproject.toml", "README.md", ".gitattributes", ".git_archival.json")


@pytest.mark.parametrize("arguments", [["--version"], ["serve", "--version"]])
def test_the_version_is_the_consoles_own(console, arguments):
    assert console.run(*arguments).stdout == f"approval-console {version('approval-console')}\n"


def test_help_lists_the_consoles_commands_and_no_tool_for_developers(tmp_path):
    said = Console(tmp_path, DATABASE_URL="").run("--help").stdout
    listed = set(re.findall(r"^  (\w+)  +\w", said, re.MULTILINE))
    assert listed >= {"serve", "demo", "backup", "createsuperuser", "check", "migrate"}
    assert not listed & {"flush", "makemigrations", "runserver", "shell", "startapp"}


def versions_in(folder):
    """Return the versions that a build of the console and of the guard would have."""
    command = [sys.executable, "-m", "hatchling", "version"]
    return {subprocess.check_output(command, cwd=each, text=True).strip() for each in (folder, folder / "guard")}


@pytest.mark.slow
def test_the_version_rises_with_each_commit_and_needs_no_history(tmp_path):
    (source := tmp_path / "source").joinpath("guard").mkdir(parents=True)
    for name in BUILD_FILES:
        shutil.copy(ROOT / name, source / name)
    assert versions_in(source) == {"0.2.0"}

    def git(words, **variables):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words.split()]
        return subprocess.check_output(command, cwd=source, env=os.environ | variables, text=True).strip()

    git("init --quiet")
    git("add .")
    for time, digits in (("2027-01-02T09:00:00+09:00", "20270102000000"), ("2027-01-02T01:00:00Z", "20270102010000")):
        git("commit --allow-empty --message change", GIT_COMMITTER_DATE=time)
        expected = {f"0.2.{digits}+g{git('rev-parse HEAD')[:7]}"}
        assert versions_in(source) == expected
    git(f"clone --quiet --depth 1 {source.as_uri()} ../shallow")
    git("archive --output ../archive.zip HEAD")
    shutil.unpack_archive(tmp_path / "archive.zip", tmp_path / "archive")
    assert versions_in(tmp_path / "shallow") == versions_in(tmp_path / "archive") == expected
