"""AG2 behind its own AGUIStream, with a scripted model.

`POST /` is the agent. `/proof` demands each interrupt's proof, `/brief` keeps a pause for a second, and in `/sub` a
sub-agent makes the calls.
"""

import json
from datetime import date
from uuid import uuid4

from ag2 import Agent, Context, tool
from ag2.ag_ui import AGUIStream, Retention
from ag2.events import ModelMessage, ModelRequest, ModelResponse, ToolCallEvent, ToolCallsEvent
from ag2.middleware import approval_required
from ag2.testing import TestConfig
from guarded import Region, Rollout, guard
from script import execute, plan, recipe, serve
from starlette.applications import Starlette
from starlette.routing import Route


@tool(middleware=[approval_required()])
async def deploy(target: str) -> str:
    """Deploy a target."""
    return execute(target)


@tool(name="deploy", middleware=[approval_required()])
@guard.protect(name="deploy", ignore=["context"])
def guarded_deploy(
    target: str,
    context: Context,
    amount: float = 1.5,
    region: Region = Region.EU,
    day: date | None = None,
    rollout: Rollout | None = None,
) -> str:
    """Deploy a target."""
    return execute(target)


@tool
async def lookup(key: str) -> str:
    """Look up a key."""
    return f"value of {key}"


class Scripted(TestConfig):
    def calls(self, text, messages):
        results = [result for message in messages for result in getattr(message, "results", ())]
        # A message's repr is cut short, so the results are given too. One that is not text has `data`.
        parts = [part for each in results for part in each.result.parts]
        return plan(text, [messages, [part.content if hasattr(part, "content") else part.data for part in parts]])

    def create(self):
        async def reply(messages, context, **_):
            last = messages[-1]
            text = getattr(last.parts[-1], "content", "") if isinstance(last, ModelRequest) and last.parts else ""
            if calls := self.calls(text, messages):
                events = [ToolCallEvent(id=key, name=name, arguments=json.dumps(args)) for key, name, args in calls]
                return ModelResponse(tool_calls=ToolCallsEvent(events))
            await context.send(message := ModelMessage("done"))
            return ModelResponse(message)

        return reply


class Delegating(Scripted):
    def calls(self, text, messages):
        return [(uuid4().hex, "worker", {"objective": text})] if text.startswith("deploy ") else []


agent = Agent("deployer", config=Scripted(), tools=[deploy, lookup])
boss = Agent("boss", config=Delegating(), tools=[agent.as_tool(name="worker", description="Deploys.")])
streams = {
    "/": AGUIStream(agent),
    "/guarded": AGUIStream(Agent("guarded", config=Scripted(), tools=[guarded_deploy, lookup])),
    "/proof": AGUIStream(agent, require_resume_proof=True),
    "/brief": AGUIStream(agent, retention=Retention(ttl=1)),
    "/sub": AGUIStream(boss),
}
app = Starlette(routes=[Route(path, stream.build_asgi()) for path, stream in streams.items()])

if __name__ == "__main__":
    serve(app, recipe("AG2", Scripted()))
