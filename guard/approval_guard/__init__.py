"""Lets a tool run only once for each approval in Approval Console, and tells the console how it ended.

Read it in this order: `guard.py`, `runs.py`, `console.py`, `queues.py`, `arguments.py`.
"""

from .guard import Guard, NotApproved

__all__ = ["Guard", "NotApproved"]
