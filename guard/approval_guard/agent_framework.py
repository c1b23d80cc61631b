"""A mend for Microsoft Agent Framework 1.4 to 1.8 (microsoft/agent-framework#9552). It needs no `Guard`."""

from collections.abc import Awaitable, Callable

from agent_framework import AgentContext, AgentMiddleware

# The framework offers no public way to this state. On a release that keeps none under these keys, nothing happens.
_APPROVALS = "tool_approval"
_BATCHES = "already_approved_approval_request_groups"


class MixedBatches(AgentMiddleware):
    """Lets a batch with both approvals and rejections finish in one resume.

    The agent waits for an answer to every call of a batch, but its AG-UI host turns a rejection into a result, so that
    answer never comes. This takes the calls that already have a result off the list. It approves nothing.
    """

    async def process(self, context: AgentContext, call_next: Callable[[], Awaitable[None]]) -> None:
        contents = (content for message in context.messages for content in message.contents)
        finished = {content.call_id for content in contents if content.type == "function_result"}
        if context.session:
            approvals = context.session.state.get(_APPROVALS)
        else:
            approvals = None
        for batch in approvals.get(_BATCHES, ()) if isinstance(approvals, dict) else ():
            answered = {each["id"] for each in batch.get("function_call_order", ()) if each["call_id"] in finished}
            if waiting := [each for each in batch["approval_request_ids"] if each not in answered]:
                batch["approval_request_ids"] = waiting
        await call_next()
