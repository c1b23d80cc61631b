// A chat application on the reference client. Each line of input is one run, and gets one line of output.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const agents = new Map();
let warnings = [];
// The client warns of whatever it had to strip or skip.
console.warn = console.error = (...words) => warnings.push(words.join(" "));

for await (const line of createInterface({ input: process.stdin })) {
  const { url, headers, threadId, text, add = [], ...parameters } = JSON.parse(line);
  if (!agents.has(threadId)) agents.set(threadId, new HttpAgent({ url, headers, threadId }));
  const agent = agents.get(threadId);
  agent.addMessages(add);
  if (text) agent.addMessage({ id: randomUUID(), role: "user", content: text });
  if (agent.pendingInterrupts.length) {
    parameters.resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved" }));
  }
  const events = [];
  let error = null;
  warnings = [];
  try {
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  } catch (thrown) {
    error = String(thrown);
  }
  console.log(JSON.stringify({ events, error, warnings, messages: agent.messages, state: agent.state }));
}
