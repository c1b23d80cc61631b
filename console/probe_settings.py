"""The usual settings, on a folder of their own. Only the limits and the trusted authority come from the environment."""

import os

from console.temporary import use_a_temporary_folder

use_a_temporary_folder("probe", keeping=("CONSOLE_CA_FILE", "CONSOLE_MAX_", "CONSOLE_SILENCE_SECONDS"))
os.environ["CONSOLE_LOG_LEVEL"] = "ERROR"
os.environ["CONSOLE_CONNECT_PATIENCE_SECONDS"] = "3"
os.environ["CONSOLE_GRACE_SECONDS"] = "0"

from console.settings import *  # noqa: E402, F403

PROBE = True
