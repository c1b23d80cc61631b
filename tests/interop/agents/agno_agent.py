"""Agno behind its own AGUI interface, with a scripted model.

`POST /` is the agent. In `/talkative` the model says something beside its calls, as real ones do, and in `/steps` it
makes them one after the other.
"""

import json
import os
from dataclasses import dataclass
from datetime import date

os.environ["AGNO_TELEMETRY"] = "false"

from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.base import Model
from agno.models.response import ModelResponse
from agno.os.interfaces.agui import AGUI
from agno.run import RunContext
from agno.tools import tool
from fastapi import FastAPI
from guarded import Region, Rollout, guard
from script import execute, plan, recipe, serve


@tool(requires_confirmation=True)
def deploy(target: str) -> str:
    """Deploy a target."""
    return execute(target)


@tool(name="deploy", requires_confirmation=True)
@guard.protect(name="deploy", ignore=["run_context"])
def guarded_deploy(
    run_context: RunContext,
    target: str,
    amount: float = 1.5,
    region: Region = Region.EU,
    day: date | None = None,
    rollout: Rollout | None = None,
) -> str:
    """Deploy a target."""
    return execute(target)


def lookup(key: str) -> str:
    """Look up a key."""
    return f"value of {key}"


@dataclass
class Scripted(Model):
    id: str = "scripted"
    remark: str | None = None
    one_at_a_time: bool = False

    def invoke(self, messages, **_):
        asked_at = max(at for at, message in enumerate(messages) if message.role == "user")
        calls = plan(str(messages[asked_at].content), [message.content for message in messages])
        answered = sum(message.role == "tool" for message in messages[asked_at:])
        calls = calls[answered : answered + 1] if self.one_at_a_time else calls[answered:]
        tool_calls = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for key, name, args in calls
        ]
        return ModelResponse(role="assistant", content=self.remark if calls else "done", tool_calls=tool_calls)

    async def ainvoke(self, messages, **_):
        return self.invoke(messages)

    def invoke_stream(self, messages, **_):
        yield self.invoke(messages)

    async def ainvoke_stream(self, messages, **_):
        yield self.invoke(messages)

    def _parse_provider_response(self, response, **_):
        return response

    def _parse_provider_response_delta(self, response):
        return response


app = FastAPI()
models = {"/": Scripted(), "/talkative": Scripted(remark="On it."), "/steps": Scripted(one_at_a_time=True)}
for path, model in (models | {"/guarded": Scripted()}).items():
    tools = [guarded_deploy if path == "/guarded" else deploy, lookup]
    agent = Agent(model=model, tools=tools, db=InMemoryDb(), add_history_to_context=True, telemetry=False)
    router = AGUI(agent=agent).get_router()
    app.post(path)(next(route.endpoint for route in router.routes if route.path == "/agui"))

if __name__ == "__main__":
    serve(app, recipe("Agno", Scripted()))
