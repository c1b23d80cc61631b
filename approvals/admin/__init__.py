"""Django admin. It changes settings through the services, and shows everything else read-only."""

from . import accounts, agents, notifications, records

__all__ = ["accounts", "agents", "notifications", "records"]
