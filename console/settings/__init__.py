"""The settings, by topic."""

from .api import *  # noqa: F403
from .base import *  # noqa: F403
from .gateway import *  # noqa: F403
from .logins import *  # noqa: F403
from .pages import *  # noqa: F403
from .project import *  # noqa: F403
from .slack import *  # noqa: F403
