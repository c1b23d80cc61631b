"""Real framework releases, each in an environment of its own, served on loopback behind a scripted model."""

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


def install(name):
    """The Python of an environment that holds exactly what `agents/pins/NAME.txt` lists. It is kept between runs."""
    home = ENVIRONMENTS / name
    python = home / "bin" / "python"
    with FileLock(ENVIRONMENTS / f"{name}.lock"):
        if not python.exists():
            subprocess.run([UV, "venv", "--quiet", "--clear", "--python", sys.executable, home], check=True)
        subprocess.run([UV, "pip", "sync", "--quiet", "--python", python, AGENTS / "pins" / f"{name}.txt"], check=True)
    return python


class Release(Served):
    """One host process. Its routes are listed at the top of `agents/FRAMEWORK_agent.py`."""

    def __init__(self, name, folder):
        super().__init__(name, folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self._python = install(name)
        self._http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)
        self._earlier = []

    def __exit__(self, *_):
        self.kill()
        self._http.close()

    def start(self):
        command = [self._python, AGENTS / f"{self.name.split('-')[0]}_agent.py", str(self.port)]
        # Cached bytecode halves each start.
        env = clean_environment() | {"PYTHONDONTWRITEBYTECODE": ""}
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
