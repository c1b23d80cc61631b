"""A CrewAI flow behind ag-ui-crewai, with a scripted model. It streams the calls, and then pauses once for them all.

`POST /` has the adapter's defaults, `/outcome` adds the interrupt outcome, and `/outcome-only` drops the event. The
outcomes of `/own-words` are "ship" and "hold".
"""

import json
import os
import sys
from uuid import uuid4

MODEL_URL = f"http://127.0.0.1:{sys.argv[1]}/model"
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_TRACKING="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    CREWAI_STORAGE_DIR=os.getcwd(),
    OTEL_SDK_DISABLED="true",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENAI_BASE_URL=MODEL_URL,
    OPENAI_API_BASE=MODEL_URL,
    OPENAI_API_KEY="none",
)

from ag_ui_crewai import (
    CopilotKitState,
    add_crewai_flow_fastapi_endpoint,
    agui_feedback_provider,
    copilotkit_emit_tool_result,
    copilotkit_stream,
)
from crewai.flow import Flow, human_feedback, listen, router, start
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from guarded import guard
from litellm import acompletion
from script import execute, plan, recipe, serve

MODEL = "openai/scripted"
app = FastAPI()


@app.post("/model/chat/completions")
async def model(request: Request):
    """The scripted model, in OpenAI's wire format."""
    body = await request.json()
    last, head = body["messages"][-1], {"id": uuid4().hex, "created": 1, "model": "scripted"}
    if not body.get("stream"):  # CrewAI asks which outcome the feedback means
        outcome = last["content"].split("Feedback: ")[1].splitlines()[0]
        choice = {"index": 0, "message": {"role": "assistant", "content": json.dumps({"outcome": outcome})}}
        return {**head, "object": "chat.completion", "choices": [{**choice, "finish_reason": "stop"}]}
    calls = [
        {"index": at, "id": key, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for at, (key, name, args) in enumerate(plan(str(last["content"]) * (last["role"] == "user"), body["messages"]))
    ]
    choices = [{"delta": {"tool_calls": [call]}} for call in calls] or [{"delta": {"content": "done"}}]
    choices.append({"delta": {}, "finish_reason": "tool_calls" if calls else "stop"})
    chunks = [{**head, "object": "chat.completion.chunk", "choices": [{"index": 0, **each}]} for each in choices]
    frames = [f"data: {text}\n\n" for text in (*map(json.dumps, chunks), "[DONE]")]
    return StreamingResponse(iter(frames), media_type="text/event-stream")


class State(CopilotKitState):
    proposed: list[dict] = []  # noqa: RUF012


@guard.protect(name="deploy")
def guarded_deploy(target, **others):
    return execute(target)


def deployer(yes, no, deploy=execute):
    class Deployer(Flow[State]):
        @start()
        async def think(self):
            stream = await acompletion(model=MODEL, messages=self.state.messages, stream=True)
            message = (await copilotkit_stream(stream)).choices[0].message
            self.state.messages.append(message)
            self.state.proposed = [{"id": c.id, **json.loads(c.function.arguments)} for c in message.tool_calls or []]

        @router(think)
        def route(self):
            return "gate" if self.state.proposed else "chat"

        @listen("gate")
        @human_feedback(message="Deploy these?", emit=[yes, no], llm=MODEL, provider=agui_feedback_provider)
        def review(self):
            return [call["target"] for call in self.state.proposed]

        async def report(self, call, text):
            self.state.messages.append({"id": uuid4().hex, "role": "tool", "tool_call_id": call["id"], "content": text})
            await copilotkit_emit_tool_result(call["id"], text, message_id=self.state.messages[-1]["id"])

        @listen(yes)
        async def run_them(self):
            for call in self.state.proposed:
                await self.report(call, deploy(**{key: call[key] for key in call if key != "id"}))

        @listen(no)
        async def drop_them(self):
            for call in self.state.proposed:
                await self.report(call, "The user rejected the call.")

    return Deployer()


flow = deployer("approved", "rejected")
add_crewai_flow_fastapi_endpoint(app, flow, "/")
add_crewai_flow_fastapi_endpoint(app, deployer("approved", "rejected", guarded_deploy), "/guarded")
add_crewai_flow_fastapi_endpoint(app, flow, "/outcome", emit_interrupt_outcome=True)
add_crewai_flow_fastapi_endpoint(app, flow, "/outcome-only", enable_legacy_on_interrupt_event=False)
add_crewai_flow_fastapi_endpoint(app, deployer("ship", "hold"), "/own-words")

if __name__ == "__main__":
    serve(app, recipe("CrewAI", MODEL))
