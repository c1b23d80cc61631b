"""An MCP server that knows nothing of the console. It writes each request's headers to the file `headers`."""

import sys

import uvicorn
from fastmcp import FastMCP
from shipping import ship

server = FastMCP("deployer")
server.tool(ship, name="deploy")
app = server.http_app()


def note(headers):
    with open("headers", "a") as file:
        print(headers, file=file)


async def noting_headers(scope, receive, send):
    note(scope.get("headers"))
    await app(scope, receive, send)


uvicorn.run(noting_headers, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
