"""Checking values against an agent's schemas. A check that may not be quick gets a process that can be stopped."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import validation
from .bounded import TooSlow
from .messages import Problem

SECONDS = 5
_STEPS = 2000  # Cases that take more steps in all are checked in a subprocess.
_MEMORY = 1024**3


def check(cases: Sequence[tuple[Any, Any]]) -> list[list[Problem]]:
    """Give the problems of each pair of a schema and a value."""
    with contextlib.suppress(TooSlow):
        return [validation.problems(*case, steps=_STEPS // len(cases)) for case in cases]
    try:
        done = subprocess.run(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[3],
            input=json.dumps(cases).encode(),
            capture_output=True,
            timeout=SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return [[validation.unusable(f"that takes more than {SECONDS} seconds, or too much memory")] for _ in cases]
    return [[(path, message) for path, message in problems] for problems in json.loads(done.stdout)]


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS * 2, SECONDS * 2))  # The parent may be killed.
    json.dump([validation.problems(*case) for case in json.load(sys.stdin)], sys.stdout)
