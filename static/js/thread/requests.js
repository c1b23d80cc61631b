// Requests go out one at a time, in the order of the key presses, and each answer redraws the page.

import { ask, morph, parse } from "../live.js";
import { dismiss, tell } from "../notice.js";
import { keepingCurrentInView } from "./current.js";
import { byId, thread } from "./elements.js";
import { watchingFocus } from "./focus.js";
import { drawnParts } from "./parts.js";

// A change that appeared less than this long before a click cannot have been read.
export const READING_MS = 800;
export const JUST_CHANGED = "the batch changed a moment ago. Look at it, then try again";

let queue = Promise.resolve();
let unanswered = 0;
let failedAt = -Infinity;
let surprisedAt = -Infinity;
let settling;

export function inTurn(job) {
  const done = queue.then(job);
  queue = done.catch(() => {});
  return done;
}

/** Queue something that the reviewer did. The job resolves to whether it was accepted. */
export function act(job) {
  unanswered++;
  return inTurn(async () => {
    try {
      failedAt = (await job()) ? -Infinity : performance.now();
    } catch (error) {
      failedAt = performance.now();
      surprise();
      tell(`${error.message} What you just did may not have been saved.`);
    } finally {
      unanswered--;
    }
  });
}

/** Wait for what is queued. Resolves to false if the last act failed, and the reviewer had no time to read that. */
export function lastActAccepted() {
  const since = performance.now() - READING_MS;
  return inTurn(() => failedAt < since);
}

export function forgetFailure() {
  failedAt = -Infinity;
  dismiss();
}

addEventListener("beforeunload", (event) => unanswered && event.preventDefault());

export function post(url, body = new URLSearchParams()) {
  const held = [...thread.querySelectorAll("[data-revision]")].map((piece) => piece.dataset.revision);
  body.set("known", held.join(" "));
  body.set("drawn_at", thread.dataset.drawnAt);
  body.set("parts", drawnParts());
  body.set("csrfmiddlewaretoken", thread.dataset.csrf);
  return ask(url, body);
}

/** Send a form, and show the answer. `saved` runs before the page is redrawn, if it was accepted. */
export async function send(url, body, { isVote = false, saved } = {}) {
  const answer = await post(url, body);
  if (!answer.error) saved?.();
  redraw(answer.html, isVote && !answer.error ? 1 : 0);
  if (answer.error) tell(answer.error);
  // A submit that waits behind a refused vote was meant for a batch with that vote in it.
  if (answer.error && isVote) surprise();
  return answer;
}

/** Whether the batch is as it was a moment before this time, but for the reviewer's own votes. */
export const wasSeenBy = (time) => surprisedAt < time - READING_MS;

function surprise() {
  surprisedAt = performance.now();
  clearTimeout(settling);
  settling = setTimeout(() => showSettling(false), READING_MS + 20);
  showSettling(true);
}

function showSettling(isSettling) {
  thread.toggleAttribute("data-changed", isSettling);
  for (const button of thread.querySelectorAll("[data-act=as-seen] button, [data-act=step] button")) {
    button.ariaDisabled = isSettling || button.hasAttribute("data-unready");
  }
}

/** What a reviewer must have had time to read, besides the votes: the panel, a colleague's note, and earlier calls. */
const landmarks = () => [byId("trouble")?.dataset.run, byId("team")?.dataset.othersNotes, byId("review")?.dataset.earlierCalls];

/** `ownVotes` is how far the reviewer's own request has raised the batch's version. */
export function redraw(html, ownVotes = 0) {
  const { batch, version } = thread.dataset;
  const wasAtEnd = scrollY > 0 && innerHeight + scrollY >= document.documentElement.scrollHeight - 8;
  const drafts = [...thread.querySelectorAll("[data-dirty]")];
  const before = landmarks();
  watchingFocus(() => keepingCurrentInView(() => morph(thread, parse(html))));
  const hasBatchArrived = Boolean(thread.dataset.batch) && thread.dataset.batch !== batch;
  const hasOthersVote = thread.dataset.batch && Number(thread.dataset.version) !== Number(version) + ownVotes;
  if (hasBatchArrived || hasOthersVote || landmarks().some((each, at) => each && each !== before[at])) surprise();
  showSettling(thread.hasAttribute("data-changed"));
  const lost = drafts.filter((draft) => !draft.isConnected);
  thread.dispatchEvent(new CustomEvent("redrawn", { detail: { hasBatchArrived, wasAtEnd, lost } }));
}
