// Mastra behind @ag-ui/mastra, with a scripted model. `POST /` gates with requireApproval, and `/suspend` with the
// tool's own suspend(). In `/sub` a sub-agent makes the calls, and in `/sub-attributed` it also announces them.
import { randomUUID } from "node:crypto";
import { MastraAgent } from "@ag-ui/mastra";
import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { MockMemory } from "@mastra/core/memory";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { z } from "zod";
import { execute, lastWords, plan, recipe, serve } from "./script.mjs";

const scripted = (callsFor) => ({
  specificationVersion: "v2",
  provider: "scripted",
  modelId: "scripted",
  supportedUrls: {},
  async doStream({ prompt }) {
    const [calls, id] = [callsFor(prompt), randomUUID()];
    const parts = calls.length
      ? calls.map((call) => ({ type: "tool-call", toolCallId: call.id, toolName: call.name, input: call.input }))
      : [{ type: "text-start", id }, { type: "text-delta", id, delta: "done" }, { type: "text-end", id }];
    const finish = { type: "finish", finishReason: calls.length ? "tool-calls" : "stop", usage: {} };
    return { stream: ReadableStream.from([...parts, finish]) };
  },
});
const model = scripted(plan);
const delegating = scripted((prompt) =>
  plan(prompt).length
    ? [{ id: `job_${randomUUID()}`, name: "agent-worker", input: JSON.stringify({ prompt: lastWords(prompt) }) }]
    : [],
);

const spec = { id: "deploy", description: "Deploy a target.", inputSchema: z.object({ target: z.string() }) };
const gated = createTool({ ...spec, requireApproval: true, execute: async ({ target }) => execute(target) });
const suspending = createTool({
  ...spec,
  suspendSchema: z.object({ message: z.string() }),
  resumeSchema: z.object({ approved: z.boolean() }),
  execute: async ({ target }, { agent }) => {
    if (!agent.resumeData) return agent.suspend({ message: "Go ahead?" });
    return agent.resumeData.approved ? execute(target) : "The user rejected the call.";
  },
});
const lookup = createTool({
  id: "lookup",
  description: "Look up a key.",
  inputSchema: z.object({ key: z.string() }),
  execute: async ({ key }) => `value of ${key}`,
});

const storage = new InMemoryStore();
const make = (id, options) =>
  new Agent({ id, name: id, instructions: "Deploy.", model, memory: new MockMemory({ storage }), ...options });
const worker = make("worker", { description: "Deploys.", tools: { deploy: gated, lookup } });
const agents = {
  gated: make("gated", { tools: { deploy: gated, lookup } }),
  suspending: make("suspending", { tools: { deploy: suspending, lookup } }),
  boss: make("boss", { model: delegating, agents: { worker } }),
};
const mastra = new Mastra({ agents, storage, logger: false });
const route = (name, options) => (input, response) =>
  new MastraAgent({ agent: mastra.getAgent(name), resourceId: input.threadId, ...options }).run(input).subscribe({
    next: (event) => response.write(`data: ${JSON.stringify(event)}\n\n`),
    error: () => response.end(),
    complete: () => response.end(),
  });
const routes = {
  "/": route("gated"),
  "/suspend": route("suspending"),
  "/sub": route("boss"),
  "/sub-attributed": route("boss", { subagentVisibility: "attributed" }),
};
serve(routes, await recipe("Mastra", model));
