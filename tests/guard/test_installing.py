"""The guard is a distribution of its own."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.requests import Program

pytestmark = pytest.mark.slow

ROOT, UV = Path(__file__).parents[2], Path(sys.executable).with_name("uv")
OF_HTTPX = {"anyio", "certifi", "h11", "httpcore", "idna", "sniffio", "typing_extensions"}
FASTMCP = "fastmcp==4.2.12"
HOOK_EVENT = {
    "hook_event_name": "PreToolUse",
    "session_id": "s",
    "tool_use_id": "1",
    "tool_name": "deploy",
    "tool_input": {},
}
DEPLOY = """
from approval_guard import Guard

def deploy(target: str) -> str:
    return f"deployed {target}"
"""
FUNCTION = DEPLOY + "print(Guard().ask(deploy)('a'))"
MCP = (
    DEPLOY
    + """
import asyncio
from approval_guard.fastmcp import Approvals
from fastmcp import Client, FastMCP

async def main():
    async with Client(FastMCP(tools=[deploy], middleware=[Approvals(Guard())])) as client:
        print((await client.call_tool("deploy", {"target": "a"})).data)

asyncio.run(main())
"""
)


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def wheel(repository):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=repository / "guard")
    return next(repository.glob("guard/dist/*.whl"))


def git_url(repository):
    for words in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m guard"):
        run("git", *words.split(), cwd=repository)
    return f"git+{repository.as_uri()}#subdirectory=guard"


@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_it_installs_with_httpx_alone_and_runs_each_form(console, tmp_path, monkeypatch, requirement):
    shutil.copytree(ROOT / "guard", (repository := tmp_path / "repository") / "guard")
    monkeypatch.chdir(tmp_path)
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/approval-guard"
    install = [UV, "pip", "install", "--python", python, "--constraint", ROOT / "constraints.txt"]
    run(UV, "venv", "--python", sys.executable, "env")
    run(*install, requirement(repository))
    [site] = tmp_path.glob("env/lib/*/site-packages")
    installed = {each.name.split("-")[0] for each in site.glob("*.dist-info")}
    assert installed - OF_HTTPX == {"approval_guard", "httpx"}
    assert (site / "approval_guard" / "py.typed").exists()

    run(*install, FASTMCP)
    (tmp_path / "event.json").write_text(json.dumps(HOOK_EVENT))
    rules = [{"name": tool, "tool": tool, "then": "approve"} for tool in ("deploy", "run")]
    with Program(console, rules=rules) as program, (tmp_path / "event.json").open() as event:
        forms = [
            program.start(python, "-c", FUNCTION),
            program.start(command, "run", "--", "echo", "deployed a"),
            program.start(python, "-c", MCP, FASTMCP_CHECK_FOR_UPDATES="off"),
            program.start(command, "hook", "claude-code", stdin=event),
        ]
        *printed, allowed = [process.communicate(timeout=120)[0] for process in forms]
        assert (printed, '"allow"' in allowed, len(program.threads())) == (["deployed a\n"] * 3, True, 4)
