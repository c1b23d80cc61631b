// An AG-UI agent that talks to the console's gateway. It runs on the server, because it holds the token.
import { setTimeout as pause } from "node:timers/promises";
import { HttpAgent } from "@ag-ui/client";
import { Observable } from "rxjs";

const REVIEW = "approval_console:review";

export function consoleAgent(userName) {
  return new ConsoleAgent({
    url: `${process.env.APPROVAL_GATEWAY}?calls=true`,
    headers: { Authorization: `Bearer ${process.env.APPROVAL_TOKEN}`, "X-On-Behalf-Of": encodeURIComponent(userName) },
  });
}

class ConsoleAgent extends HttpAgent {
  run(input) {
    return new Observable((chat) => {
      this.follow(input, (event) => chat.next(event)).then(() => chat.complete(), (error) => chat.error(error));
    });
  }

  // Stop says no, and goes on listening: if a reviewer was first, the chat must show what ran.
  abortRun() {
    this.stopped = true;
    this.sayNo?.();
  }

  // Confirm or decline one call. The run that is waiting hears of it from the console.
  async answer(threadId, interruptId, payload) {
    const body = { threadId, runId: crypto.randomUUID(), messages: [], resume: [{ interruptId, status: "resolved", payload }] };
    const reply = await fetch(this.url, { method: "POST", headers: this.headers, body: JSON.stringify(body) });
    await reply.body.cancel();
    return reply.ok;
  }

  // One run for the chat, however many requests it takes. A request to the gateway is always safe to repeat.
  async follow(input, send) {
    send({ type: "RUN_STARTED", threadId: input.threadId, runId: input.runId });
    let [putOff, failures, waitingAt, refusedAt] = [[], 0];
    const mustSayNo = () => this.stopped && waitingAt !== refusedAt;
    while (true) {
      const request = new HttpAgent({ url: this.url, headers: this.headers });
      const resume = this.stopped && waitingAt ? [...putOff, { interruptId: waitingAt, status: "cancelled" }] : putOff;
      const endings = new Map();
      let last;
      if (this.stopped) refusedAt = waitingAt;
      this.sayNo = () => mustSayNo() && request.abortRun();
      try {
        await request.run({ ...input, resume }).forEach((event) => {
          if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") last = event;
          else if (event.type !== "RUN_STARTED") send(noteEnding(event, endings));
          if (event.name === REVIEW) waitingAt = event.value.interruptId;
          this.sayNo();
        });
      } catch (error) {
        const isRefusal = error.status < 500 && ![408, 429].includes(error.status);
        if (isRefusal || (!waitingAt && ++failures > 10)) throw new Error(error.payload?.errors?.[0].detail ?? error.message);
        console.warn(`The console did not answer (${error.message}). Trying again.`);
      }
      [...endings.values()].reverse().forEach(send);
      const interrupts = last?.outcome?.interrupts;
      if (last && !interrupts && !["abort", "approval_console:unavailable"].includes(last.code)) return send(last);
      // An answer with no payload means "keep waiting".
      if (interrupts) putOff = interrupts.map(({ id }) => ({ interruptId: id, status: "resolved" }));
      if (!mustSayNo()) await pause(1000);
    }
  }
}

// A broken connection may leave a message, a call or a step open, and the chat must be told that it has ended.
function noteEnding(event, endings) {
  const { type, messageId, toolCallId, stepName, subagentRunId } = event;
  const ending = { type: type.replace(/START$/, "END").replace(/STARTED$/, "FINISHED"), messageId, toolCallId, stepName, subagentRunId };
  if (ending.type === type) endings.delete(JSON.stringify(ending));
  else endings.set(JSON.stringify(ending), JSON.parse(JSON.stringify(ending)));
  return event;
}
