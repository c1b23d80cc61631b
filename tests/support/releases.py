"""Earlier releases of the console, installed from the git history."""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

_HOME = Path(sys.prefix, "releases")
_UV = Path(sys.executable).with_name("uv")


@functools.cache
def release(commit: str) -> str:
    """Give the command of the release at this commit. Its environment is kept between runs."""
    folder = _HOME / commit
    command = folder / "env/bin/approval-console"
    with FileLock(_HOME / f"{commit}.lock"):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            archive = subprocess.run(["git", "archive", commit], cwd=Path(__file__).parents[2], capture_output=True)
            assert archive.returncode == 0, f"This needs the repository's whole history: {archive.stderr!r}"
            subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
            subprocess.run([_UV, "venv", "--quiet", "--python", sys.executable, "env"], cwd=folder, check=True)
            install = [_UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", "env"]
            subprocess.run([*install, "--constraint", "constraints.txt", "."], cwd=folder, check=True)
            (folder / "installed").touch()
    return str(command)
