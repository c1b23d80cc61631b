"""The usual settings, on a folder of their own. No variable can point the demo at real data."""

import atexit
import os
import shutil
import tempfile

for _name in [name for name in os.environ if name.startswith("CONSOLE_") or name in ("DATABASE_URL", "REDIS_URL")]:
    del os.environ[_name]
os.environ["CONSOLE_DATA_DIR"] = tempfile.mkdtemp(prefix="approval-console-demo-")
os.environ["CONSOLE_LOG_LEVEL"] = "WARNING"  # The sign-in link must stay in view.
atexit.register(shutil.rmtree, os.environ["CONSOLE_DATA_DIR"], ignore_errors=True)

from console.settings import *  # noqa: E402, F403
from console.settings.project import TEMPLATES  # noqa: E402

DEMO = True
ROOT_URLCONF = "console.demo.urls"
ASGI_APPLICATION = "console.demo.asgi.application"
TEMPLATES[0]["OPTIONS"]["context_processors"].append("approvals.demo.pages.context")
# Browsers share cookies between ports, and a real console may be on another.
SESSION_COOKIE_NAME = "demo_sessionid"
