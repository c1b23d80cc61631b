"""`myproject` for the nightly job. The test writes each day's targets to a file that is named after the day."""

from pathlib import Path

from shipping import ship

__all__ = ["planned_for", "ship"]


def planned_for(day):
    return Path(day).read_text().split()
