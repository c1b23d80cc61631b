"""Microsoft Agent Framework beyond a plain agent. Each route takes a POST.

- `/workflow`: the agent inside a one-node workflow.
- `/as-agent`: that workflow served through `as_agent()`, which cannot take an answer.
- `/question`: a workflow that asks a yes-or-no question, and deploys `a` on a yes.
- `/form`: a workflow that asks for a `Ticket`, and refuses one that only its schema allows.
- `/checkpointed`, `/checkpointed-question`: the first two, with checkpoints in the working folder.
- `/middleware`: the agent with `ToolApprovalMiddleware`.
- `/predictive`: the gated tool's target is streamed into the state before it is approved.
- `/steps`: the same for a gated tool that takes a list of steps, and deploys the enabled ones.
- `/confirm-steps`: that tool has no body and no gate, so the host asks through `confirm_changes`.
- `/overnight`: the agent, whose next resume comes N hours late after `/delay?hours=N`.
- `/hosted-service`: `/hosted` through a client with chat middleware, as the real service clients have.
- `/failing`: the model fails once the tool has run.
- `/no-snapshots`: the host sends no `MESSAGES_SNAPSHOT`.
"""

import time
from dataclasses import dataclass
from typing import Any

from agent_framework import (
    Agent,
    AgentExecutor,
    BaseChatClient,
    ChatMiddlewareLayer,
    Executor,
    FileCheckpointStorage,
    FunctionTool,
    Message,
    ToolApprovalMiddleware,
    WorkflowBuilder,
    WorkflowContext,
    handler,
    response_handler,
    tool,
)
from agent_framework_ag_ui import AgentFrameworkAgent, AgentFrameworkWorkflow, add_agent_framework_fastapi_endpoint
from maf_model import FailingModel, HostedRuntime, Planner, ScriptedModel, deploy, lookup
from script import execute


@dataclass
class Question:
    prompt: str
    cost: int


@dataclass
class Ticket:
    target: str


class Asker(Executor):
    @handler
    async def ask(self, messages: list[Message], ctx: WorkflowContext[Any, str]) -> None:
        await ctx.request_info(Question("Deploy a?", cost=120), bool)

    @response_handler
    async def act(self, original_request: Question, response: bool, ctx: WorkflowContext[Any, str]) -> None:
        await ctx.yield_output(execute("a") if response else "left alone")


class Clerk(Executor):
    @handler
    async def ask(self, messages: list[Message], ctx: WorkflowContext[Any, str]) -> None:
        await ctx.request_info(Question("Deploy what?", cost=120), Ticket)

    @response_handler
    async def act(self, original_request: Question, response: Ticket, ctx: WorkflowContext[Any, str]) -> None:
        await ctx.yield_output(execute(response.target))


class _Service(ChatMiddlewareLayer, BaseChatClient): ...


class HostedService(HostedRuntime, _Service): ...


@tool(approval_mode="always_require")
def run_steps(steps: list[dict[str, str]]) -> str:
    """Deploy each enabled step."""
    return ", ".join(execute(step["description"]) for step in steps if step["status"] == "enabled")


def agent(model=ScriptedModel, tools=(deploy, lookup), **options):
    return Agent(client=model(), name="deployer", tools=list(tools), **options)


def workflow(start, name, *, checkpoints=False):
    kept = ["maf_setups:Question"]
    storage = FileCheckpointStorage(f"checkpoints/{name}", allowed_checkpoint_types=kept) if checkpoints else None
    return AgentFrameworkWorkflow(
        workflow_factory=lambda _: WorkflowBuilder(name=name, start_executor=start()).build(),
        checkpoint_storage=storage,
    )


def predicting(inner, name, key, kind, *, confirm):
    config = {key: {"tool": name, "tool_argument": key}}
    schema = {key: {"type": kind}}
    return AgentFrameworkAgent(inner, state_schema=schema, predict_state_config=config, require_confirmation=confirm)


class Overnight(AgentFrameworkAgent):
    def __init__(self):
        super().__init__(agent(), require_confirmation=False)
        self.skipped = self.late = 0
        # The release has no public way to shorten how long it keeps an approval.
        self._approval_state_store.lifecycle._clock = lambda: time.monotonic() + 3600 * self.skipped

    def delay(self, hours: float) -> None:
        self.late = hours

    def run(self, input_data, **options):
        if input_data.get("resume"):
            self.skipped, self.late = self.skipped + self.late, 0
        return super().run(input_data, **options)


def scope() -> str:
    """`single_user=True` picks a new scope at every start, which would disown the checkpoints."""
    return "tests"


def add_setups(app):
    declared = FunctionTool(name="run_steps", description="Show a plan.", input_model=run_steps.parameters())
    hosts = {
        "/workflow": workflow(lambda: AgentExecutor(agent(), id="deployer"), "plain"),
        "/as-agent": WorkflowBuilder(start_executor=AgentExecutor(agent(), id="deployer")).build().as_agent(),
        "/question": workflow(lambda: Asker(id="asker"), "question"),
        "/form": workflow(lambda: Clerk(id="clerk"), "form"),
        "/checkpointed": workflow(lambda: AgentExecutor(agent(), id="deployer"), "kept", checkpoints=True),
        "/checkpointed-question": workflow(lambda: Asker(id="asker"), "kept-question", checkpoints=True),
        "/middleware": AgentFrameworkAgent(agent(middleware=[ToolApprovalMiddleware()])),
        "/predictive": predicting(agent(), "deploy", "target", "string", confirm=False),
        "/steps": predicting(agent(Planner, [run_steps]), "run_steps", "steps", "array", confirm=True),
        "/confirm-steps": predicting(agent(Planner, [declared]), "run_steps", "steps", "array", confirm=True),
        "/overnight": Overnight(),
        "/hosted-service": AgentFrameworkAgent(agent(HostedService, []), require_confirmation=False),
        "/failing": AgentFrameworkAgent(agent(FailingModel), require_confirmation=False),
        "/no-snapshots": AgentFrameworkAgent(agent(), require_confirmation=False, emit_messages_snapshot=False),
    }
    app.post("/delay")(hosts["/overnight"].delay)
    for path, host in hosts.items():
        add_agent_framework_fastapi_endpoint(app, host, path, authorization_scope_resolver=scope)
