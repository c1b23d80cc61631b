// Submitting, leaving, and the page's forms.

import { dismiss, tell } from "../notice.js";
import { fieldsOf, focusField, hasUnsavedReason, mayDropDrafts, snapshot } from "./drafts.js";
import { cards, thread } from "./elements.js";
import { act, JUST_CHANGED, lastActAccepted, send, wasSeenBy } from "./requests.js";
import { unsavedVote } from "./unsaved.js";
import { latestChoice, REFUSALS, vote, voteRemaining } from "./votes.js";

const unansweredForms = new Set();

/** Why the batch may not be sent, as a clause, if there is a reason. */
function obstacleTo(button, pressedAt) {
  const unrefused = cards().filter((card) => !REFUSALS.includes(card.dataset.status));
  const edited = unrefused.find((card) => card.querySelector(".editor[data-dirty]"));
  const explained = unrefused.find((card) => card.dataset.mine && hasUnsavedReason(card));
  if (unsavedVote()) return unsavedVote();
  if (!wasSeenBy(pressedAt)) return JUST_CHANGED;
  if (edited) return `item ${edited.dataset.number} has changes that are not saved`;
  if (explained) return `the reason on item ${explained.dataset.number} is not saved. Vote again, or undo your typing`;
  return button.hasAttribute("data-unready") && "not every item is decided yet";
}

/** Queue what a button does, and show that at once. Until it is answered, pressing the button again does nothing. */
function actOnce(button, job) {
  if (unansweredForms.has(button.form)) return;
  const { form } = button;
  unansweredForms.add(form);
  button.toggleAttribute("data-busy", true);
  act(job).then(() => {
    unansweredForms.delete(form);
    button.toggleAttribute("data-busy", false);
  });
}

/** Submit: only ever the version of the batch that the reviewer had time to see. */
export function actAsSeen(button) {
  const pressedAt = performance.now();
  const { batch, version } = thread.dataset;
  const url = button.form.action;
  const sendVersion = async (seen) => !(await send(url, new URLSearchParams({ version: seen }))).error;
  // A reason that was typed after a refusal goes with it. After a yes it may be the start of a rejection, so it does not.
  for (const card of cards().filter((each) => hasUnsavedReason(each) && !each.matches("[data-pending], [data-unsaved]"))) {
    if (REFUSALS.includes(latestChoice(card))) vote(card, latestChoice(card), { maySubmit: false });
  }
  actOnce(button, async () => {
    // The batch has moved on. The server refuses the version that was seen, and says who got there first.
    if (thread.dataset.batch !== batch || !button.isConnected) return sendVersion(version);
    const obstacle = obstacleTo(button, pressedAt);
    if (obstacle) {
      tell(`Nothing was sent, because ${obstacle}.`);
      return false;
    }
    dismiss();
    return sendVersion(thread.dataset.version);
  });
}

/** Follow the link once everything is saved, and not if something has just failed, which the reviewer must read. */
export async function leave(link, onLeaving) {
  if (!(await lastActAccepted())) return;
  if (unsavedVote()) return tell(`You are still on this batch, because ${unsavedVote()}.`);
  if (!mayDropDrafts()) return;
  const url = new URL(link.href);
  for (const [name, value] of new URLSearchParams(sessionStorage.getItem("inbox") ?? "")) {
    if (link.id === "to-inbox" || !["after", "view"].includes(name)) url.searchParams.set(name, value);
  }
  onLeaving?.();
  location.assign(url);
}

function sendForm(form, button, isVote = false) {
  const body = isVote ? new URLSearchParams({ [button.name]: button.value }) : fieldsOf(form, button);
  const url = button?.getAttribute("formaction") ?? form.action;
  const drafts = snapshot(form, "[data-draft]:not(.card *)");
  function saved() {
    drafts.saved();
    form.closest(".add-note")?.removeAttribute("open");
  }
  dismiss();
  actOnce(button, async () => !(await send(url, body, { isVote, saved })).error);
}

thread.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  event.preventDefault();
  if (form.dataset.act === "as-seen") actAsSeen(button);
  else if (form.dataset.act === "remaining") voteRemaining(button);
  else if (button.name === "choice") vote(form.closest(".card"), button.value);
  else if (form.dataset.act === "step" && !wasSeenBy(performance.now())) tell(`Nothing was done, because ${JUST_CHANGED}.`);
  else sendForm(form, button, form.dataset.act === "vote");
});

// The second click of a double click would land on whatever the first one has put there.
thread.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not([data-change]), a, summary.button")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

thread.addEventListener("toggle", ({ target }) => {
  // The event comes a moment after the click, and a quick reviewer may be in a field by then.
  if (!target.open || target.querySelector(":focus:not(summary)")) return;
  if (target.matches(".add-note, .confirm")) focusField(target.querySelector(".composer, .field"));
  if (target.matches(".asks-first")) target.querySelector("[data-closes]").focus();
}, { capture: true });

thread.addEventListener("click", (event) => {
  const link = event.target.closest("#next, #to-inbox");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  leave(link);
});
