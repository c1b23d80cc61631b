// An AG-UI agent that talks to the console's gateway. It runs on the server, because it holds the token.
import { setTimeout as pause } from "node:timers/promises";
import { HttpAgent } from "@ag-ui/client";
import { Observable } from "rxjs";
import { BLOCKED, BUSY, NOT_SENT, OFFLINE, REVIEW } from "./names.js";

const MOST_FAILURES = 10;
const PATIENCE_MS = 60_000; // The console lets a message wait for 50 seconds.

/** The run that is under way in each thread, by the thread's id. */
export const runs = new Map();

export function consoleAgent(userName) {
  return new ConsoleAgent({
    url: `${process.env.APPROVAL_GATEWAY}?calls=true`,
    headers: { Authorization: `Bearer ${process.env.APPROVAL_TOKEN}`, "X-On-Behalf-Of": encodeURIComponent(userName) },
  });
}

class ConsoleAgent extends HttpAgent {
  run(input) {
    return new Observable((chat) => {
      const run = new Run(this, input, (event) => chat.next(event));
      runs.set(input.threadId, run);
      run
        .follow()
        .finally(() => runs.delete(input.threadId))
        .then(() => chat.complete(), (error) => chat.error(error));
    });
  }

  abortRun() {
    runs.get(this.threadId)?.stop();
  }

  /** Confirm or decline one call, and say whether the console took the answer. */
  async answer(threadId, interruptId, payload) {
    const resume = [{ interruptId, status: "resolved", payload }];
    return (await this.tell({ threadId, messages: [], resume })) === 200;
  }

  /** Post to the gateway, and return only the status, or 0 if there is no reply. The run hears what follows. */
  async tell(input) {
    const body = JSON.stringify({ ...input, runId: crypto.randomUUID() });
    const signal = AbortSignal.timeout(PATIENCE_MS);
    try {
      const reply = await fetch(this.url, { method: "POST", headers: this.headers, body, signal });
      await reply.body?.cancel();
      return reply.status;
    } catch {
      return 0;
    }
  }
}

/** One run for the chat, however many requests it takes. It goes on listening after a no, to show what ran. */
class Run {
  review = null; // This is the value of the last review event.
  typed = []; // These messages came during the run, and have not begun a turn yet.
  isStopped = false;
  isOffline = false;
  hasNewTurn = false;

  constructor(agent, input, send) {
    this.agent = agent;
    this.input = input;
    this.send = send;
  }

  /** Pass on Stop as a no, and say whether the console has heard it. */
  stop() {
    this.isStopped = true;
    return this.sayNo();
  }

  /** Pass on messages as a no, and say whether the console has heard it. */
  async say(messages) {
    const carried = new Set(this.input.messages.map(({ id }) => id));
    const typed = messages.filter(({ id }) => !carried.has(id));
    if (typed.length === 0) return true;
    this.typed = typed;
    this.isStopped = false; // An earlier Stop must not withdraw what these messages ask for.
    return this.sayNo();
  }

  async sayNo() {
    const { typed } = this;
    const resume = [];
    if (this.isStopped && this.review) resume.push({ interruptId: this.review.interruptId, status: "cancelled" });
    const status = await this.agent.tell({ ...this.input, messages: [...this.input.messages, ...typed], resume });
    if (status === 200 && typed.length > 0) {
      this.typed = this.typed.filter((message) => !typed.includes(message));
      this.hasNewTurn = true;
      this.request.abortRun(); // The next request brings a snapshot that has the messages in their place.
    }
    // With 409, the console has taken the messages as a no, but the agent cannot have them yet.
    return status === 200 || status === 409;
  }

  /** Say no again if it has not arrived, or if the agent has answered the withdrawal with another batch. */
  repeatNo() {
    if (!this.isStopped && this.typed.length === 0) return;
    const { saidNo, status, onNo } = this.review;
    if (!saidNo || (status === "waiting" && onNo === "withdraw")) this.sayNo();
  }

  /** If the console may not have the run's own message yet, it must not get it without those that came after it. */
  async keepMessagesTogether() {
    if (this.review || this.typed.length === 0) return;
    const isHeard = await this.sayNo();
    if (!isHeard) throw new Error("the messages were not taken");
  }

  /** Send the chat its events until the turn is over. A request to the gateway is always safe to repeat. */
  async follow() {
    this.send({ type: "RUN_STARTED", threadId: this.input.threadId, runId: this.input.runId });
    let resume = [];
    let failures = 0;
    while (true) {
      let last;
      try {
        await this.keepMessagesTogether();
        last = await this.listen(resume);
      } catch (error) {
        if (isRefusal(error)) return this.send(refusalOf(error));
        console.warn(`The console did not answer (${error.message}).`);
        this.setOffline(true);
        failures += 1;
        if (!this.review && failures > MOST_FAILURES) {
          return this.send({ type: "RUN_ERROR", code: NOT_SENT, message: "The approval service cannot be reached." });
        }
      }
      // An answer with no payload means "keep waiting".
      const interrupts = last?.outcome?.interrupts;
      if (interrupts) resume = interrupts.map(({ id }) => ({ interruptId: id, status: "resolved" }));

      if (endsTheTurn(last)) {
        if (this.typed.length > 0 && last.code !== BLOCKED) await this.sayNo();
        if (!this.hasNewTurn) return this.send(last);
      }
      if (!this.hasNewTurn) await pause(1000);
    }
  }

  /** Pass on the events of one request, except its first and its last. Return the last, if it had one. */
  async listen(resume) {
    this.request = new HttpAgent({ url: this.agent.url, headers: this.agent.headers });
    this.hasNewTurn = false;
    const endings = new Map();
    let last;
    try {
      await this.request.run({ ...this.input, resume }).forEach((event) => {
        if (event.type === "RUN_STARTED") {
          this.setOffline(false);
        } else if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") {
          last = event;
        } else {
          noteEnding(event, endings);
          this.send(event);
        }
        if (event.name === REVIEW) {
          this.review = event.value;
          this.repeatNo();
        }
      });
    } finally {
      [...endings.values()].reverse().forEach(this.send);
    }
    return last;
  }

  setOffline(isOffline) {
    if (isOffline !== this.isOffline) this.send({ type: "CUSTOM", name: OFFLINE, value: isOffline });
    this.isOffline = isOffline;
  }
}

function endsTheTurn(last) {
  if (!last || last.outcome?.interrupts) return false;
  return !["abort", "approval_console:unavailable"].includes(last.code);
}

function isRefusal({ status }) {
  return status >= 400 && status < 500 && ![408, 429].includes(status);
}

function refusalOf(error) {
  const refusal = error.payload?.errors?.[0];
  const event = { type: "RUN_ERROR", code: NOT_SENT, message: refusal?.detail ?? error.message };
  if (refusal?.code === "thread_busy") event.code = BUSY;
  return event;
}

// A broken connection may leave a message, a call or a step open, and the chat must be told that it has ended.
function noteEnding({ type, messageId, toolCallId, stepName, subagentRunId }, endings) {
  const endType = type.replace(/START$/, "END").replace(/STARTED$/, "FINISHED");
  const ending = JSON.stringify({ type: endType, messageId, toolCallId, stepName, subagentRunId });
  if (endType === type) endings.delete(ending);
  else endings.set(ending, JSON.parse(ending));
}
