// `myproject` for Vercel's AI SDK. The model deploys to TARGET, and then repeats what the tool told it.
import { appendFileSync } from "node:fs";
import { MockLanguageModelV3 } from "ai/test";

export function ship(target: string) {
  appendFileSync("ledger", `${target}\n`);
  if (target === "boom") throw new Error("boom exploded");
  return `deployed ${target}`;
}

// The file `polling` tells a test that the recipe has had the answer to its first request, and is waiting.
const realFetch = globalThis.fetch;
globalThis.fetch = (url, options) => {
  if (options?.method === "GET") appendFileSync("polling", "");
  return realFetch(url, options);
};

const usage = { inputTokens: {}, outputTokens: {} };
const input = JSON.stringify({ target: process.env.TARGET ?? "staging" });

export const model = new MockLanguageModelV3({
  async doGenerate({ prompt }): Promise<any> {
    const last = prompt.at(-1)!;
    if (last.role !== "tool") {
      const call = { type: "tool-call", toolCallId: "call_1", toolName: "deploy", input };
      return { content: [call], finishReason: { unified: "tool-calls" }, usage, warnings: [] };
    }
    const text = `The model read: ${(last.content[0] as any).output.value}`;
    return { content: [{ type: "text", text }], finishReason: { unified: "stop" }, usage, warnings: [] };
  },
});
