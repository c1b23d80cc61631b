"""Change tracking, so that only the calls and messages that have changed are stored again."""

from typing import Any


class Tracked:
    """Sets `dirty` when a field is given another value. Fields are replaced, never changed in place."""

    dirty = True

    def __setattr__(self, name: str, value: Any) -> None:
        if not self.dirty and name != "dirty" and getattr(self, name) != value:
            object.__setattr__(self, "dirty", True)
        object.__setattr__(self, name, value)
