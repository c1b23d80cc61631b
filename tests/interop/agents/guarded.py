"""What the routes under `/guarded` share. Their `deploy` is behind the guard, and has parameters that get parsed."""

import enum
from datetime import datetime

from pydantic import BaseModel

from approval_guard import Guard

guard = Guard()


class Region(enum.StrEnum):  # Agent Framework itself takes no approval for a plain enum
    EU = "eu"
    US = "us"


class Rollout(BaseModel):
    percent: float
    regions: list[Region]
    starts: datetime
    note: str | None = None
    canary: bool = True


def under_its_routes(app):
    """The other routes stay as they would be without the guard."""
    wrapped = guard.wrap(app)

    async def application(scope, receive, send):
        await (wrapped if scope.get("path", "").startswith("/guarded") else app)(scope, receive, send)

    return application
