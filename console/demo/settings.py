"""The usual settings, on a folder of their own. No variable can point the demo at real data."""

import os

from console.temporary import use_a_temporary_folder

use_a_temporary_folder("demo")
os.environ["CONSOLE_LOG_LEVEL"] = "WARNING"  # The sign-in link must stay in view.

from console.settings import *  # noqa: E402, F403
from console.settings.project import TEMPLATES  # noqa: E402

DEMO = True
ROOT_URLCONF = "console.demo.urls"
ASGI_APPLICATION = "console.demo.asgi.application"
TEMPLATES[0]["OPTIONS"]["context_processors"].append("approvals.demo.pages.context")
# Browsers share cookies between ports, and a real console may be on another.
SESSION_COOKIE_NAME = "demo_sessionid"
