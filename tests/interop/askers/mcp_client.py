"""FastMCP's own client. It calls `deploy` for as long as it is told to call again, and prints the last answer."""

import asyncio
import sys

from fastmcp import Client


async def deploy(url, token, target):
    async with Client(url, auth=token) as client:
        text = "call the tool again"
        while "call the tool again" in text:
            result = await client.call_tool("deploy", {"target": target}, raise_on_error=False)
            text = result.content[0].text
    print(text)


asyncio.run(deploy(*sys.argv[1:]))
