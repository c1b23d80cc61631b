"""The Dockerfile's commands and compose.yaml's environment, outside any container."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import yaml

from tests.support.server import Console
from tests.support.streams import obedient

from .rig import Redis, on_postgresql

ROOT = Path(__file__).parents[2]
STEPS = re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
LAST = dict(STEPS)
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def install(folder):
    """Copy and install as the Dockerfile does, with uv in place of pip because it is quicker."""
    (source := folder / "source").mkdir()
    for *names, target in (text.split() for step, text in STEPS if step == "COPY"):
        for name in names:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
    uv, python = Path(sys.executable).with_name("uv"), folder / "venv" / "bin" / "python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "venv"], check=True)
    pip = [word for word in shlex.split(LAST["RUN"]) if word != "--no-cache-dir"]
    subprocess.run([uv, *pip, "--quiet", "--python", python], cwd=source, check=True)
    shutil.rmtree(source)
    return python.parent


def test_the_image_does_not_run_as_root_and_only_the_console_is_published():
    assert int(LAST["USER"]) > 0
    assert {name: each["ports"] for name, each in SERVICES.items() if "ports" in each} == {
        "console": [f"127.0.0.1:8000:{LAST['EXPOSE']}"]
    }
    database, made = urlsplit(SERVICES["console"]["environment"]["DATABASE_URL"]), SERVICES["postgres"]["environment"]
    assert (database.hostname, database.username, database.path[1:]) == (
        "postgres",
        made["POSTGRES_USER"],
        made["POSTGRES_DB"],
    )


@on_postgresql
def test_what_the_image_installs_and_starts_serves_with_composes_environment(tmp_path, scripted):
    programs = install(tmp_path)
    given = {
        name: re.sub(r"\$\{.*\}", "from-dot-env", value) for name, value in SERVICES["console"]["environment"].items()
    }
    with Redis(tmp_path) as redis:
        on_loopback = {"REDIS_URL": given["REDIS_URL"].replace("//redis/", f"//127.0.0.1:{redis.port}/")}
        console = Console(tmp_path, **{name: given[name] for name in given.keys() - {"DATABASE_URL"}} | on_loopback)
        console.command = str(programs / json.loads(LAST["ENTRYPOINT"])[0])

        def here(command):
            words = json.loads(command[command.index("[") :])
            return [word.replace("8000", str(console.port)).replace("0.0.0.0", "127.0.0.1") for word in words]

        def is_healthy():
            program, *arguments = here(LAST["HEALTHCHECK"])
            return subprocess.run([programs / program, *arguments], env=os.environ, capture_output=True).returncode == 0

        assert not is_healthy()
        console.start = lambda: console.launch([console.command, *here(LAST["CMD"])], is_healthy, env=console.env)
        with console:
            thread = console.admin.start(console.admin.register(scripted(always=obedient).url), "a")
            thread.submit("approve")
            assert thread.chips == [("a", "executed")]
            for path in ("/login/", "/static/css/base.css"):
                assert httpx.get(console.url + path, trust_env=False).status_code == 200
            console.process.terminate()
            assert console.process.wait(30) == 0
