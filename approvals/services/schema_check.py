"""Checks values against an agent's schemas. One that could take unbounded time gets a process of its own."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from approvals.core import schemas

SECONDS = 5
_MEMORY = 1024**3


def check(cases: Sequence[tuple[Any, Any]]) -> list[list[schemas.Problem]]:
    """The problems of each pair of a schema and a value."""
    if all(schemas.is_quick(*case) for case in cases):
        return [schemas.problems(*case) for case in cases]
    try:
        done = subprocess.run(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            input=json.dumps(cases).encode(),
            capture_output=True,
            timeout=SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return [[schemas.unusable(f"that takes more than {SECONDS} seconds, or too much memory")] for _ in cases]
    return [[(path, message) for path, message in problems] for problems in json.loads(done.stdout)]


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS * 2, SECONDS * 2))  # in case the parent is killed
    json.dump([schemas.problems(*case) for case in json.load(sys.stdin)], sys.stdout)
