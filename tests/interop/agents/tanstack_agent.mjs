// TanStack AI's chat(), with a scripted adapter. `POST /` is the agent.
import { randomUUID } from "node:crypto";
import { chat, chatParamsFromRequestBody, toolDefinition, toServerSentEventsResponse } from "@tanstack/ai";
import { z } from "zod";
import { execute, plan, recipe, serve } from "./script.mjs";

const deploy = toolDefinition({
  name: "deploy",
  description: "Deploy a target.",
  inputSchema: z.object({ target: z.string() }),
  needsApproval: true,
}).server(async ({ target }) => execute(target));
const lookup = toolDefinition({
  name: "lookup",
  description: "Look up a key.",
  inputSchema: z.object({ key: z.string() }),
}).server(async ({ key }) => `value of ${key}`);

const adapter = {
  kind: "text",
  name: "scripted",
  model: "scripted",
  async *chatStream({ messages, threadId, runId }) {
    const [calls, messageId] = [plan(messages), randomUUID()];
    yield { type: "RUN_STARTED", threadId, runId };
    for (const [index, { id: toolCallId, name, input }] of calls.entries()) {
      yield { type: "TOOL_CALL_START", toolCallId, toolCallName: name, toolName: name, parentMessageId: messageId, index };
      yield { type: "TOOL_CALL_ARGS", toolCallId, delta: input };
      yield { type: "TOOL_CALL_END", toolCallId };
    }
    if (!calls.length) {
      yield { type: "TEXT_MESSAGE_START", messageId, role: "assistant" };
      yield { type: "TEXT_MESSAGE_CONTENT", messageId, delta: "done" };
      yield { type: "TEXT_MESSAGE_END", messageId };
    }
    yield { type: "RUN_FINISHED", threadId, runId, finishReason: calls.length ? "tool_calls" : "stop" };
  },
};

async function run(body, response) {
  const { messages, threadId, runId, parentRunId, resume } = await chatParamsFromRequestBody(body);
  const events = chat({ adapter, tools: [deploy, lookup], messages, threadId, runId, parentRunId, resume });
  for await (const chunk of toServerSentEventsResponse(events).body) response.write(chunk);
  response.end();
}
serve({ "/": run }, await recipe("TanStack AI", adapter));
