"""The guard is a distribution of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT, UV = Path(__file__).parents[2], Path(sys.executable).with_name("uv")


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_with_httpx_alone(tmp_path, source):
    shutil.copytree(ROOT / "guard", (repository := tmp_path / "repository") / "guard")
    if source == "wheel":
        run(
            sys.executable,
            "-m",
            "hatchling",
            "build",
            "--target",
            "wheel",
            "--directory",
            tmp_path,
            cwd=repository / "guard",
        )
        requirement = next(tmp_path.glob("*.whl"))
    else:
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m guard"):
            run("git", *words.split(), cwd=repository)
        requirement = f"git+{repository.as_uri()}#subdirectory=guard"
    site = tmp_path / "site"
    run(
        UV,
        "pip",
        "install",
        "--python",
        sys.executable,
        "--constraint",
        ROOT / "constraints.txt",
        "--target",
        site,
        requirement,
    )
    installed = {each.name.split("-")[0] for each in site.glob("*.dist-info")}
    of_httpx = {"anyio", "certifi", "h11", "httpcore", "idna", "sniffio", "typing_extensions"}
    assert (installed - of_httpx, (site / "approval_guard" / "py.typed").exists()) == (
        {"approval_guard", "httpx"},
        True,
    )
    assert (
        run(
            sys.executable,
            "-S",
            "-c",
            "from approval_guard import Guard; print(Guard().protect(len).__name__)",
            cwd=site,
        )
        == "len\n"
    )
