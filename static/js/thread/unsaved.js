// Votes that failed to save. Each stays marked on its card until it is saved or dropped.

import { tell } from "../notice.js";
import { keepingCurrentInView, setWaiting } from "./current.js";
import { keepUnsent, resetReason } from "./drafts.js";
import { byId, cards, thread } from "./elements.js";
import { forgetFailure } from "./requests.js";

const NOUNS = { approve: "approval", reject: "rejection", cancel: "cancellation", respond: "answer", withdraw: "withdrawal" };

// By card: `{ choice, cause, retry }`. The cards of one "Approve remaining" or "Reject remaining" share theirs.
const failures = new Map();

export const unsavedChoice = (card) => failures.get(card)?.choice;
const nounOf = (failure) => NOUNS[failure.choice] ?? "vote";
const sharing = (failure) => [...failures.keys()].filter((card) => failures.get(card) === failure);
const firstUnsaved = () => cards().find((card) => failures.has(card));

/** Why nothing may go ahead, as a clause, if a vote is not saved. */
export function unsavedVote() {
  const card = firstUnsaved();
  return card && `your vote on item ${card.dataset.number} is not saved. Try it again or drop it`;
}

/** Record how a vote on these cards ended. Without a failure, it was saved or dropped. */
export function setFailure(voted, failure) {
  if (!failure && !voted.some((card) => failures.has(card))) return;
  keepingCurrentInView(() => {
    for (const card of voted) {
      if (failure) failures.set(card, failure);
      else failures.delete(card);
      showOnCard(card, failure, voted.length > 1);
    }
    showInBar();
  });
}

function showOnCard(card, failure, isShared) {
  const place = card.querySelector(".unsaved");
  if (place.contains(document.activeElement)) card.focus({ preventScroll: true });
  card.toggleAttribute("data-unsaved", Boolean(failure));
  if (!failure) return place.replaceChildren();
  place.replaceChildren(byId("unsaved-vote").content.cloneNode(true));
  place.querySelector("strong").textContent = `Your ${nounOf(failure)}${isShared ? " of the remaining items" : ""} is not saved.`;
  place.querySelector(".cause").textContent = failure.cause;
}

function showInBar() {
  // A card that has gone cannot carry its mark, but the reviewer must still learn that the vote did not count.
  for (const [card, failure] of [...failures].filter(([each]) => !each.isConnected)) {
    keepUnsent(`Your ${nounOf(failure)} of item ${card.dataset.number}, which could not be saved`);
    tell(`This batch was sent without your ${nounOf(failure)} of item ${card.dataset.number}, which was not saved.`);
    failures.delete(card);
  }
  const link = byId("unsaved-votes");
  link.hidden = !failures.size;
  link.querySelector(".text").textContent = `${failures.size} ${failures.size > 1 ? "votes" : "vote"} not saved`;
  link.hash = firstUnsaved()?.id ?? "";
}

thread.addEventListener("redrawn", () => failures.size && showInBar());
addEventListener("beforeunload", (event) => failures.size && event.preventDefault());

thread.addEventListener("click", ({ target }) => {
  const remedy = target.closest("[data-remedy]")?.dataset.remedy;
  if (!remedy) return;
  const failure = failures.get(target.closest(".card"));
  const voted = sharing(failure);
  if (remedy === "retry") return failure.retry(voted);
  forgetFailure();
  setFailure(voted, null);
  for (const card of voted) {
    resetReason(card);
    setWaiting(card, !card.dataset.mine);
  }
});
