"""For tests that run Django in their own process. TEST_DATABASE_URL moves them to PostgreSQL."""

import atexit
import os
import shutil
import tempfile

from tests.support.server import clean_environment

_folder = tempfile.mkdtemp(prefix="console-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
for _name in os.environ.keys() - clean_environment().keys():
    del os.environ[_name]
os.environ.update(CONSOLE_DATA_DIR=_folder, DATABASE_URL=os.environ.get("TEST_DATABASE_URL", ""))
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # Playwright keeps an event loop in the main thread

from console.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
