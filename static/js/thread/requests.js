// Requests go out one at a time, in the order of the key presses, and each answer redraws the page.

import { ask, morph, parse } from "../live.js";
import { tell } from "../notice.js";

// A change that appeared less than this long before a click cannot have been read.
export const READING_MS = 800;

export const thread = document.getElementById("thread");
let queue = Promise.resolve();
let unanswered = 0;
let surprisedAt = -Infinity;
let settling;

export function inTurn(job) {
  const done = queue.then(job);
  queue = done.catch(() => {});
  return done;
}

/** Queue something that the reviewer did. Resolves to whether it was accepted. */
export function act(job) {
  unanswered++;
  return inTurn(async () => {
    try {
      return await job();
    } catch (error) {
      surprise();
      tell(`${error.message} What you just did may not have been saved.`);
      return false;
    } finally {
      unanswered--;
    }
  });
}

addEventListener("beforeunload", (event) => unanswered && event.preventDefault());

export function post(url, body = new URLSearchParams()) {
  const held = [...thread.querySelectorAll("[data-revision]")].map((piece) => piece.dataset.revision);
  body.set("known", held.join(" "));
  body.set("csrfmiddlewaretoken", thread.dataset.csrf);
  return ask(url, body);
}

/** Whether the batch is as it was a moment before this time, but for the reviewer's own votes. */
export const wasSeenBy = (time) => surprisedAt < time - READING_MS;

export function surprise() {
  surprisedAt = performance.now();
  clearTimeout(settling);
  settling = setTimeout(() => showSettling(false), READING_MS + 20);
  showSettling(true);
}

function showSettling(isSettling) {
  thread.toggleAttribute("data-changed", isSettling);
  for (const button of thread.querySelectorAll("[data-act=as-seen] button")) {
    button.ariaDisabled = isSettling || button.hasAttribute("data-unready");
  }
}

/** `ownVotes` is how far the reviewer's own request has raised the batch's version. */
export function redraw(html, ownVotes = 0) {
  const { batch, version } = thread.dataset;
  const wasAtEnd = scrollY > 0 && innerHeight + scrollY >= document.documentElement.scrollHeight - 8;
  const drafts = [...thread.querySelectorAll(".card [data-dirty]")];
  morph(thread, parse(html));
  const isNewBatch = thread.dataset.batch !== batch;
  if (thread.dataset.batch && (isNewBatch || Number(thread.dataset.version) !== Number(version) + ownVotes)) surprise();
  showSettling(thread.hasAttribute("data-changed"));
  const lost = drafts.filter((draft) => !draft.isConnected);
  thread.dispatchEvent(new CustomEvent("redrawn", { detail: { isNewBatch, wasAtEnd, lost } }));
}
