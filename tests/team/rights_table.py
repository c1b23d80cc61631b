"""Reading `rights.txt`."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

ROLES = ("stranger", "owner", "other", "outsider", "reviewer", "admin", "auditor")


@dataclass
class Row:
    method: str
    path: str
    expected: dict
    body: str = ""

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def credentials(self):
        """What is taken at this path. With the other one, everyone is a stranger."""
        if self.path.startswith(("/api/", "/ws/")):
            return ("token", "login")
        return ("token",) if self.path.startswith(("/agui/", "/metrics")) else ("login",)

    @property
    def sample(self):
        return urlsplit(re.sub(r"<\w+>", uuid4().hex if "/tokens/" in self.path else str(uuid4()), self.path)).path


def read_rows():
    for line in Path(__file__).with_name("rights.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            method, path, *cells = line.split(maxsplit=2 + len(ROLES))
            yield Row(method, path, dict(zip(ROLES, cells[: len(ROLES)], strict=True)), *cells[len(ROLES) :])
