// Voting, submitting and the page's other forms.

import { dismiss, tell } from "../notice.js";
import { fieldsOf, focusField, replaceEditor, snapshot } from "./drafts.js";
import { act, post, redraw, surprise, thread, wasSeenBy } from "./requests.js";

const REFUSALS = ["reject", "cancel"];
const pending = new WeakMap();

export const cards = () => [...thread.querySelectorAll(".card")];
const isEdited = (card) => Boolean(card.querySelector(".editor[data-dirty], .editor-diff .diff"));

/** Mark cards as spoken for until the request ends, so that the next key press passes them by. */
async function holding(held, choice, request) {
  const count = (card, step) => {
    pending.set(card, (pending.get(card) ?? 0) + step);
    if (step > 0) card.dataset.pending = choice;
    else if (!pending.get(card)) delete card.dataset.pending;
  };
  for (const card of held) count(card, 1);
  const accepted = await request;
  for (const card of held) count(card, -1);
  return accepted;
}

/** Send a form, and show the answer. `saved` runs before the page is redrawn, if it was accepted. */
async function send(url, body, { isVote = false, saved } = {}) {
  const answer = await post(url, body);
  if (!answer.refusal) saved?.();
  redraw(answer.html, isVote && !answer.refusal ? 1 : 0);
  if (answer.refusal) tell(answer.refusal);
  // A submit that waits behind a refused vote was meant for a batch with that vote in it.
  if (answer.refusal && isVote) surprise();
  return answer;
}

export function vote(card, choice) {
  const form = card.querySelector("form");
  // Approve means what the card shows, so with the reviewer's edits.
  const isEdit = choice === "approve" && isEdited(card);
  const body = isEdit || choice === "respond" ? fieldsOf(form) : new URLSearchParams({ reason: form.elements.reason.value });
  body.set("choice", isEdit ? "edit" : choice);
  const drafts = snapshot(form, REFUSALS.includes(choice) ? ".reason" : "[data-draft]");
  dismiss();
  const request = act(async () => {
    const answer = await send(form.action, body, { isVote: true, saved: choice === "withdraw" ? null : drafts.saved });
    const editor = drafts.unchanged().find((draft) => draft.matches(".editor") && draft.isConnected);
    if (answer.editor && editor) {
      focusField(replaceEditor(editor, answer.editor).querySelector(".error").closest("[data-field]"));
    }
    return !answer.refusal;
  });
  return holding([card], choice, request);
}

export function voteRemaining(button) {
  const body = fieldsOf(button.form, button);
  const url = button.form.action;
  const listed = body.get("items").split(" ").map((id) => document.getElementById(`item-${id}`));
  const swept = listed.filter((card) => card && !(button.value === "approve" && isEdited(card)));
  body.set("items", swept.map((card) => card.id.replace("item-", "")).join(" "));
  dismiss();
  return holding(swept, button.value, act(async () => !(await send(url, body, { isVote: true })).refusal));
}

/** Submit, recover or close: only ever the version of the batch that the reviewer had time to see. */
export function actAsSeen(button) {
  const pressedAt = performance.now();
  const { batch, version } = thread.dataset;
  const url = button.getAttribute("formaction") ?? button.form.action;
  // A reason that was typed after the vote goes with it.
  for (const card of cards().filter((each) => each.dataset.mine && each.querySelector(".reason[data-dirty]"))) {
    const isSettled = REFUSALS.includes(card.dataset.mine) || !card.querySelector(".editor[data-dirty]");
    if (isSettled && !card.hasAttribute("data-pending")) vote(card, card.dataset.mine);
  }
  return act(async () => {
    const unsaved = cards().find((card) => card.querySelector(".editor[data-dirty]") && !REFUSALS.includes(card.dataset.status));
    // The batch has moved on. The server refuses the version that was seen, and says who got there first.
    if (thread.dataset.batch !== batch || !button.isConnected) return !(await send(url, new URLSearchParams({ version }))).refusal;
    if (!wasSeenBy(pressedAt)) return refuse("Nothing was sent, because the batch changed a moment ago. Look at it, then try again.");
    if (unsaved) return refuse(`Nothing was sent, because item ${unsaved.dataset.number} has changes that are not saved.`);
    if (button.hasAttribute("data-unready")) return refuse("Nothing was sent, because not every item is decided yet.");
    dismiss();
    return !(await send(url, new URLSearchParams({ version: thread.dataset.version }))).refusal;
  });
}

function refuse(reason) {
  tell(reason);
  return false;
}

function sendForm(form, button, isVote = false) {
  const body = isVote ? new URLSearchParams({ [button.name]: button.value }) : fieldsOf(form, button);
  const url = button?.getAttribute("formaction") ?? form.action;
  const drafts = snapshot(form, "#message");
  dismiss();
  act(() => send(url, body, { isVote, saved: drafts.saved }));
}

thread.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  event.preventDefault();
  if (form.dataset.act === "as-seen") actAsSeen(button);
  else if (form.dataset.act === "remaining") voteRemaining(button);
  else if (button.name === "choice") vote(form.closest(".card"), button.value);
  else sendForm(form, button, form.dataset.act === "vote");
});

// A step's box is a whole edit, so an approval that is already cast follows it.
thread.addEventListener("change", ({ target }) => {
  const card = target.closest(".card");
  if (target.name === "step" && (card.dataset.pending ?? card.dataset.mine) === "approve") vote(card, "approve");
});
