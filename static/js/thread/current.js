// The current card, which the next key acts on, and whether the reviewer can see it.

import { byId, cards, thread } from "./elements.js";

// The height that the bar and the page's scroll padding take from the window, at most.
const FRAME_PX = 160;
// A card's own padding may be cut off.
const PADDING_PX = 12;

// The cards that still wait for a key. Only what is done on this page changes the set, so that a colleague's vote or
// an expiry cannot move a key onto another card.
let waiting = new Set();
let firstToDo;

export const current = () => thread.querySelector(".card[data-current]");

export function markCurrent(card) {
  current()?.removeAttribute("data-current");
  card?.setAttribute("data-current", "");
}

/** Make the first undecided card of a batch that has just appeared the current one. */
export function startBatch() {
  waiting = new Set(cards().filter((card) => !card.dataset.mine && card.dataset.status !== "expire"));
  firstToDo = thread.querySelector(".card[data-to-do]");
  markCurrent(firstToDo);
}

export function setWaiting(card, isWaiting) {
  if (isWaiting) waiting.add(card);
  else waiting.delete(card);
}

export function bringIntoView(element, block = "nearest") {
  element.scrollIntoView({ block: element.offsetHeight > innerHeight - FRAME_PX ? "start" : block });
}

export function goTo(card) {
  markCurrent(card);
  card.focus({ preventScroll: true });
  bringIntoView(card);
}

export function move(step) {
  const all = cards();
  const card = current() ? all[all.indexOf(current()) + step] : all.at(step > 0 ? 0 : -1);
  if (card) goTo(card);
}

/** On to the next waiting card, then to any that was skipped. After that none is current, so a spare key does nothing. */
export function advance(from) {
  const all = cards();
  const firstWaitingFrom = (card) => card && all.slice(all.indexOf(card)).find((each) => waiting.has(each));
  const next = firstWaitingFrom(from) ?? firstWaitingFrom(firstToDo);
  if (next) return goTo(next);
  markCurrent(null);
  byId("summary").focus({ preventScroll: true });
}

const barTop = () => byId("bar").getBoundingClientRect().top;
const visibleHeight = ({ top, bottom }) => Math.min(bottom, barTop()) - Math.max(top, 0);

export const isPartlyInView = (element) => visibleHeight(element.getBoundingClientRect()) > 0;

/** Whether all of the card but its buttons shows above the bar. One too tall for that must fill half of the window. */
export function isInView(card) {
  const { top } = card.getBoundingClientRect();
  const { bottom } = card.querySelector(".card-body").getBoundingClientRect();
  const fits = bottom - top < barTop() - 2 * PADDING_PX;
  return visibleHeight({ top, bottom }) >= (fits ? bottom - top - PADDING_PX : barTop() / 2);
}

/** Change the page, without letting a card that grows push the current one out of view. */
export function keepingCurrentInView(change) {
  const card = current();
  const wasInView = card && isInView(card);
  change();
  if (wasInView && card.isConnected && !isInView(card)) bringIntoView(card);
}

thread.addEventListener("focusin", ({ target }) => target.closest(".card") && markCurrent(target.closest(".card")));
