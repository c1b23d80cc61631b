// An AG-UI agent that talks to the console's gateway. It runs on the server, because it holds the token.
import { setTimeout as pause } from "node:timers/promises";
import { HttpAgent } from "@ag-ui/client";
import { Observable } from "rxjs";

const REVIEW = "approval_console:review";

export function consoleAgent(userName) {
  return new ConsoleAgent({
    url: `${process.env.CONSOLE_GATEWAY}?calls=true`,
    headers: { Authorization: `Bearer ${process.env.CONSOLE_TOKEN}`, "X-On-Behalf-Of": encodeURIComponent(userName) },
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

  // One run for the chat, however many requests it takes. A request to the gateway is always safe to repeat.
  async follow(input, send) {
    send({ type: "RUN_STARTED", threadId: input.threadId, runId: input.runId });
    let waitingAt, refusedAt, last;
    do {
      const request = new HttpAgent({ url: this.url, headers: this.headers });
      const answer = waitingAt && { interruptId: waitingAt, status: this.stopped ? "cancelled" : "resolved" };
      const endings = new Map();
      if (this.stopped) refusedAt = waitingAt;
      this.sayNo = () => this.stopped && waitingAt !== refusedAt && request.abortRun();
      last = undefined;
      try {
        await request.run({ ...input, resume: [...(input.resume ?? []), ...(answer ? [answer] : [])] }).forEach((event) => {
          if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") last = event;
          else if (event.type !== "RUN_STARTED") send(noteEnding(event, endings));
          if (event.name === REVIEW) waitingAt = event.value.interruptId;
          this.sayNo();
        });
      } catch (error) {
        if (error.status < 500) throw new Error(error.payload?.errors?.[0].detail ?? error.message);
      }
      [...endings.values()].reverse().forEach(send);
      const mustSayNo = this.stopped && waitingAt !== refusedAt;
      if (mustSayNo && last?.outcome?.interrupts) last = undefined;
      if (!mustSayNo && !isOver(last)) await pause(1000);
    } while (!isOver(last));
    send(last);
  }
}

// Not if the connection broke, or the console only stopped holding it.
function isOver(last) {
  const askAgain = ["abort", "approval_console:unavailable"].includes(last?.code);
  return last && !askAgain && last.outcome?.interrupts?.[0].reason !== REVIEW;
}

// A broken connection may leave a message, a call or a step open, and the chat must be told that it has ended.
function noteEnding(event, endings) {
  const { type, messageId, toolCallId, stepName, subagentRunId } = event;
  const ending = { type: type.replace(/START$/, "END").replace(/STARTED$/, "FINISHED"), messageId, toolCallId, stepName, subagentRunId };
  if (ending.type === type) endings.delete(JSON.stringify(ending));
  else endings.set(JSON.stringify(ending), JSON.parse(JSON.stringify(ending)));
  return event;
}
