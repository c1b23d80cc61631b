"""Real framework releases, each in an environment of its own, served on loopback behind a scripted model."""

import shutil
import subprocess
import sys
from pathlib import Path

import httpx
from filelock import FileLock

from tests.support.process import Served
from tests.support.server import clean_environment

AGENTS = Path(__file__).with_name("agents")
UV = Path(sys.executable).with_name("uv")
ENVIRONMENTS = Path(sys.prefix) / "interop"
GUARD = Path(__file__).parents[2] / "guard"
RECIPES = Path(__file__).parents[2] / "docs" / "recipes.md"
NPM_INSTALL = ["npm", "install", "--silent", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "COPILOTKIT_TELEMETRY_DISABLED": "true", "MASTRA_TELEMETRY_DISABLED": "1"}

# The current release of each framework, as the start of a route.
CREWAI = "crewai-1.0.0/"  # it takes no mixed batch, so most of its tests are in test_crewai.py
CLAUDE = "claude-0.2.3/"  # It asks about one call of a response, so its tests are in test_claude.py.
MAF, PYDANTIC, LANGGRAPH, STRANDS, ADK, MASTRA, AGNO, AG2, TANSTACK = FRAMEWORKS = [
    "maf-1.8.1/",
    "pydantic-2.82.0/",
    "langgraph-0.0.47/",
    "strands-1.0.2/",
    "adk-0.11.0/",
    "mastra-2.0.2/",
    "agno-3.1.10/",
    "ag2-1.2.1/",
    "tanstack-1.11.0/",
]


def install(name):
    """The command that runs the release, from an environment with what `agents/pins/NAME.txt` lists."""
    pins, agent = AGENTS / "pins" / f"{name}.txt", AGENTS / f"{name.split('-')[0]}_agent"
    if (script := agent.with_suffix(".mjs")).exists():
        home = node_environment(pins)
        with FileLock(ENVIRONMENTS / f"{name}.lock"):
            shutil.copy(AGENTS / "script.mjs", home)  # Node finds packages only from the folder of the importing file
            return ["node", shutil.copy(script, home)]
    return [python_environment(pins) / "bin" / "python", agent.with_suffix(".py")]


def node_environment(pins):
    """Give a folder whose `node_modules` has what the file lists. It is kept between runs."""
    home = ENVIRONMENTS / pins.stem
    with FileLock(ENVIRONMENTS / f"{pins.stem}.lock"):
        home.mkdir(exist_ok=True)
        flags = ["--prefer-offline", "--legacy-peer-deps", "--save-exact", "--prefix", home]
        subprocess.run([*NPM_INSTALL, *flags, *pins.read_text().split()], check=True)
    return home


def python_environment(pins):
    """Give a virtual environment that has what the file lists. It is kept between runs."""
    home = ENVIRONMENTS / pins.stem
    python = home / "bin" / "python"
    with FileLock(ENVIRONMENTS / f"{pins.stem}.lock"):
        if not python.exists():
            subprocess.run([UV, "venv", "--quiet", "--clear", "--python", sys.executable, home], check=True)
        subprocess.run([UV, "pip", "sync", "--quiet", "--python", python, pins], check=True)
    return home


class Release(Served):
    """One host process. Its routes are listed at the top of `agents/FRAMEWORK_agent.*`."""

    def __init__(self, name, folder, console_url):
        super().__init__(name, folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self._for_the_guard = {"APPROVAL_CONSOLE_URL": console_url, "PYTHONPATH": str(GUARD)}
        self._command = install(name)
        self._http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)
        self._earlier = []

    def __exit__(self, *_):
        self.kill()
        self._http.close()

    def start(self):
        command = [*self._command, str(self.port), RECIPES]
        # Cached bytecode halves each start.
        env = clean_environment() | NO_TELEMETRY | self._for_the_guard | {"PYTHONDONTWRITEBYTECODE": ""}
        self.launch(command, lambda: self._http.get("/ledger").is_success, cwd=self.folder, env=env)

    def restart(self):
        """Lose everything that the host keeps in memory. Its port, its folder and the ledger stay."""
        self._earlier = self.ledger()
        self.kill()
        self.start()

    def ledger(self):
        """Every target that was really deployed, in order."""
        return self._earlier + self._http.get("/ledger").json()

    def prompt(self):
        """What the model was last given."""
        return self._http.get("/prompt").json()

    def post(self, path, body=None):
        return self._http.post(path, json=body).raise_for_status()

    def watch(self):
        """A function that lists, sorted, what has been deployed since now."""
        before = len(self.ledger())
        return lambda: sorted(self.ledger()[before:])
