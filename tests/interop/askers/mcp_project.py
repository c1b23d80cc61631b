"""`myproject` for the MCP proxy. Its two callers are people who use the same application."""

import os

from fastmcp.server.auth.providers.jwt import StaticTokenVerifier

upstream_url = os.environ["UPSTREAM_URL"]
auth = StaticTokenVerifier(
    {f"token-of-{name}": {"client_id": "chat", "sub": name, "email": f"{name}@example.com"} for name in ("eva", "max")}
)
