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
import pytest
import yaml

from tests.support.server import Console, clean_environment
from tests.support.streams import obedient

from .rig import Redis, on_postgresql

ROOT = Path(__file__).parents[2]
STEPS = re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
LAST = dict(STEPS)
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
DEFAULTS = dict(re.findall(r"^(\w+)=(.*)", (ROOT / "compose.env").read_text(), re.MULTILINE))


def install(folder):
    """Copy and install as the Dockerfile does, with uv in place of pip because it is quicker."""
    (source := folder / "source").mkdir()
    for *names, target in (text.split() for step, text in STEPS if step == "COPY"):
        for name in names:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
    uv, python = Path(sys.executable).with_name("uv"), folder / "venv" / "bin" / "python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "venv"], check=True)
    with_uv = f"{shlex.quote(str(uv))} pip install --quiet --python {shlex.quote(str(python))}"
    subprocess.run(LAST["RUN"].replace("pip install --no-cache-dir", with_uv), shell=True, cwd=source, check=True)
    shutil.rmtree(source)
    return python.parent


def test_the_image_does_not_run_as_root_and_only_the_console_is_published():
    assert int(LAST["USER"]) > 0
    assert {name: each["ports"] for name, each in SERVICES.items() if "ports" in each} == {
        "console": [f"127.0.0.1:8000:{LAST['EXPOSE']}"]
    }
    database, made = urlsplit(DEFAULTS["DATABASE_URL"]), SERVICES["postgres"]["environment"]
    assert (database.hostname, database.username, database.path[1:]) == (
        "postgres",
        made["POSTGRES_USER"],
        made["POSTGRES_DB"],
    )


def test_the_images_client_tools_are_of_the_servers_version():
    server = SERVICES["postgres"]["image"].removeprefix("postgres:")
    assert f" postgresql-client-{server} " in (ROOT / "Dockerfile").read_text()


def test_nothing_comes_after_dot_env():
    assert SERVICES["console"]["env_file"][-1] == ".env"
    assert "environment" not in SERVICES["console"]


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_gives_the_console_what_dot_env_says(tmp_path):
    for name in ("compose.yaml", "compose.env"):
        shutil.copy(ROOT / name, tmp_path)

    def configured(**variables):
        (tmp_path / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in variables.items()))
        shell = clean_environment() | {"DATABASE_URL": "postgresql://of-the-shell/other"}
        return subprocess.run(["docker-compose", "config"], cwd=tmp_path, env=shell, capture_output=True, text=True)

    def environment(**variables):
        return yaml.safe_load(configured(**variables).stdout)["services"]["console"]["environment"]

    assert "CONSOLE_SECRET_KEY" in configured(POSTGRES_PASSWORD="password").stderr
    needed = {"CONSOLE_SECRET_KEY": "key", "POSTGRES_PASSWORD": "password"}
    assert environment(**needed) == DEFAULTS | needed | {"PGPASSWORD": "password"}
    own = needed | dict.fromkeys(DEFAULTS, "own")
    assert environment(**own) == own


@on_postgresql
def test_what_the_image_installs_and_starts_serves_with_composes_environment(tmp_path, scripted):
    programs = install(tmp_path)
    given = {name: re.sub(r"\$\{.*\}", "from-dot-env", value) for name, value in DEFAULTS.items()}
    given["CONSOLE_SECRET_KEY"] = "from-dot-env"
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

        assert re.fullmatch(r"approval-console 0\.2\.\d{14}\+image\n", console.run("--version").stdout)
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
