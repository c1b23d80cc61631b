// Casting votes, on one card or on all that remain.

import { dismiss, tell } from "../notice.js";
import { setWaiting } from "./current.js";
import { fieldsOf, hasUnsavedReason, keepAsDrafts, reasonBox, showErrors, snapshot } from "./drafts.js";
import { byId, thread } from "./elements.js";
import { act, JUST_CHANGED, send, wasSeenBy } from "./requests.js";
import { setFailure, unsavedChoice, unsavedVote } from "./unsaved.js";

export const REFUSALS = ["reject", "cancel"];
// By card: how many of its votes are on their way, and the reason of the last refusal that was sent for it.
const pending = new WeakMap();
const refusalReasons = new WeakMap();

const isEdited = (card) => Boolean(card.querySelector(".editor[data-edited]"));
export const latestChoice = (card) => card.dataset.pending ?? unsavedChoice(card) ?? card.dataset.mine;

/** Queue a job that votes on these cards, and show that on them until it ends. */
function queueVote(voted, choice, job) {
  dismiss();
  for (const card of voted) {
    pending.set(card, (pending.get(card) ?? 0) + 1);
    card.dataset.pending = choice;
    setWaiting(card, choice === "withdraw");
  }
  act(job).then(() => {
    for (const card of voted) {
      pending.set(card, pending.get(card) - 1);
      if (!pending.get(card)) delete card.dataset.pending;
    }
  });
}

/** Send a vote, and mark its cards if it fails in any way. */
async function sendVote(voted, url, body, { choice, retry, saved }) {
  try {
    // An earlier failure goes before the redraw, which takes the card away if this vote has sent its batch.
    const answer = await send(url, body, { isVote: true, saved: () => (setFailure(voted, null), saved?.()) });
    if (answer.error) setFailure(voted, { choice, retry, cause: answer.error });
    return answer;
  } catch (error) {
    setFailure(voted, { choice, retry, cause: error.message });
    throw error;
  }
}

/** A reason that was given for a refusal never goes out with a yes. */
function keepReasonToItsVote(card, choice) {
  const box = reasonBox(card);
  if (REFUSALS.includes(choice)) return refusalReasons.set(card, box.value);
  const against = [refusalReasons.get(card), REFUSALS.includes(card.dataset.mine) && card.dataset.reason];
  if (choice === "withdraw") refusalReasons.set(card, against.findLast(Boolean));
  else if (against.some((reason) => reason && box.value.startsWith(reason))) box.value = "";
}

/** In a batch of one item, the vote's button may also submit. With `maySubmit` false, the vote is only saved. */
export function vote(card, choice, { maySubmit = true } = {}) {
  if (!reasonBox(card)) return tell(`You can no longer vote on item ${card.dataset.number}.`);
  const submitsAt = maySubmit && card.querySelector(`[name=choice][value="${choice}"]`)?.getAttribute("formaction");
  if (submitsAt && !wasSeenBy(performance.now())) {
    setWaiting(card, true);
    return tell(`Nothing was sent, because ${JUST_CHANGED}.`);
  }
  if (choice === "withdraw") keepAsDrafts(card);
  keepReasonToItsVote(card, choice);
  const form = card.querySelector("form");
  // Approve means what the card shows, so with the reviewer's edits.
  const isEdit = choice === "approve" && isEdited(card);
  const body = isEdit || choice === "respond" ? fieldsOf(form) : new URLSearchParams({ reason: reasonBox(card).value });
  body.set("choice", isEdit ? "edit" : choice);
  const drafts = snapshot(form, REFUSALS.includes(choice) ? ".reason" : "[data-draft]");
  const saved = choice === "withdraw" ? null : drafts.saved;
  const retry = () => vote(card, choice, { maySubmit });
  const votedAt = performance.now();
  queueVote([card], choice, async () => {
    const answer = await sendVote([card], submitsAt || form.action, body, { choice, saved, retry });
    const editor = drafts.unchanged().find((draft) => draft.matches(".editor") && draft.isConnected);
    if (answer.editor && editor) showErrors(editor, answer.editor, votedAt);
    return !answer.error;
  });
}

/** The cards that this button, "Approve remaining" or "Reject remaining", would vote on. */
export function remainingCards(button) {
  const listed = button.form.elements.items.value.split(" ").map((id) => byId(`item-${id}`));
  const hasDraft = (card) => isEdited(card) || hasUnsavedReason(card);
  return listed.filter((card) => card && !card.dataset.pending && !(button.value === "approve" && hasDraft(card)));
}

export function voteRemaining(button) {
  const [url, choice, listed] = [button.form.action, button.value, remainingCards(button)];
  // Unsaved votes are looked for only when its turn comes, because a vote ahead of it may still fail.
  queueVote(listed, choice, () => {
    const obstacle = choice === "approve" && unsavedVote();
    const hasOtherVote = (card) => unsavedChoice(card) && unsavedChoice(card) !== choice;
    if (!obstacle) return sendVotes(listed.filter((card) => !hasOtherVote(card)), url, choice);
    for (const card of listed) setWaiting(card, !unsavedChoice(card));
    tell(`Nothing was approved, because ${obstacle}.`);
    return false;
  });
}

async function sendVotes(voted, url, choice) {
  const body = new URLSearchParams({ choice, items: voted.map((card) => card.id.replace("item-", "")).join(" ") });
  const retry = (failed) => queueVote(failed, choice, () => sendVotes(failed, url, choice));
  return !(await sendVote(voted, url, body, { choice, retry })).error;
}

// A step's box is a whole edit, so an approval that is already cast follows it.
thread.addEventListener("change", ({ target }) => {
  const card = target.closest(".card");
  if (target.name === "step" && latestChoice(card) === "approve") vote(card, "approve", { maySubmit: false });
});
