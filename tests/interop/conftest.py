import contextlib
import functools
from pathlib import Path

import pytest

from .releases import Release
from .trial import Trial


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.interop)


@pytest.fixture(scope="session")
def release(tmp_path_factory, shared_console):
    """`release("maf-1.8.1")` is that pinned release, started on first use and shared by the whole session."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda name: stack.enter_context(Release(name, tmp_path_factory.mktemp(name), shared_console.url))
        )


@pytest.fixture
def trial(root, release):
    """`trial("maf-1.8.1/confirm", "a b")` is a thread with that route, paused on a call for each target."""

    def start(route, targets, **settings):
        name, path = route.split("/", 1)
        return Trial(root, release(name), f"/{path}", targets, **settings)

    return start
