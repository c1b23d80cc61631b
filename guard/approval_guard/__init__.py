"""Lets a tool run only once for each approval in Approval Console, and tells the console how it ended.

`guard.py` is what programs use. To audit a program that asks for itself, read `requests.py`, `client.py` and
`asking.py`. To audit an agent that the console runs, read `protecting.py`, `runs.py`, `console.py` and `queues.py`.
"""

from .batches import Outcome
from .guard import Guard
from .refusals import NotApproved

__all__ = ["Guard", "NotApproved", "Outcome"]
