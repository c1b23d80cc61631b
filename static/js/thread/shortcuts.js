// What each key does on a thread's page. A key decides only what the reviewer can see and has had time to see.

import { cameByShortcut, isField, noteLeavingByShortcut, onKeys } from "../keys.js";
import { tell } from "../notice.js";
import { pauseKeys } from "../pause.js";
import { actAsSeen, leave } from "./actions.js";
import { advance, bringIntoView, current, isInView, isPartlyInView, move, setWaiting } from "./current.js";
import { focusField, reasonBox } from "./drafts.js";
import { byId, thread } from "./elements.js";
import { READING_MS } from "./requests.js";
import { holdNextKeys, keyTime, watchForText } from "./typing.js";
import { remainingCards, vote, voteRemaining } from "./votes.js";

// Someone who came by a shortcut may still be pressing keys that were meant for the last page.
let arrivedAt = cameByShortcut ? performance.now() : -Infinity;
let ignored = { at: -Infinity };

// Whether a key may act. Each check tells the reviewer if it may not.

const isRecent = (time) => keyTime() - time < READING_MS;

function ignoreKey(message) {
  ignored = { at: keyTime(), message };
  tell(message);
  return false;
}

/** The keys that closely follow an ignored one would each land on the wrong card, so they are ignored too. */
const isInStep = () => !isRecent(ignored.at) || ignoreKey(ignored.message);

function hadTimeToRead() {
  if (!isRecent(arrivedAt)) return isInStep();
  return ignoreKey("This batch has only just arrived, so your keys did nothing. Read it, then press again.");
}

function showInstead(card, element = card) {
  // In the middle, where the notice does not cover it.
  bringIntoView(element, "center");
  return ignoreKey(`Item ${card.dataset.number} was out of view, so your keys did nothing. Read it, then press again.`);
}

// What the keys do

const buttonFor = (card, choice) => card.querySelector(`[name=choice][value=${choice}]`);

function decide(card, choice, options) {
  const button = buttonFor(card, choice);
  if (card.dataset.status === "expire") {
    // It uses up its key, so that the keys behind it reach the cards that they were meant for.
    tell(`Item ${card.dataset.number} has expired.`);
    setWaiting(card, false);
  } else if (!button || (button.disabled && choice !== "withdraw")) {
    return ignoreKey(`Item ${card.dataset.number} does not offer you “${choice}”.`);
  } else vote(card, choice, options);
  if (choice !== "withdraw") advance(card);
}

function openEditor(card) {
  const fields = card.querySelector(".editor-fields");
  fields?.closest("details")?.setAttribute("open", "");
  focusField(fields);
}

function agree(card) {
  if (!buttonFor(card, "respond")) decide(card, "approve");
  else if (card.querySelector(".editor[data-dirty]")) decide(card, "respond");
  else startTyping(openEditor, "this item takes no answer from you");
}

/** Text will follow, so the keys are paused if it has no field to go into. */
function startTyping(open, causeIfNone) {
  if (!isInStep()) return pauseKeys("the key before that one did nothing");
  if (current()) open(current());
  if (!isField(document.activeElement)) pauseKeys(causeIfNone);
}

const onCurrentCard = (handler) => () => {
  const card = current();
  if (!card) tell("No item is selected, so that key did nothing. Select one with j or k.");
  else if (card.hasAttribute("data-stub")) ignoreKey(`Item ${card.dataset.number} is still loading, so your keys did nothing.`);
  else if (hadTimeToRead() && (isInView(card) || showInstead(card))) handler(card);
};

/** It is meant for more cards than a window holds, so it is enough that one of them is in view. */
const onRemainingCards = (id) => () => {
  if (!byId(id) || byId(id).disabled || !hadTimeToRead()) return;
  const remaining = remainingCards(byId(id));
  if (remaining.length && !remaining.some(isInView)) return showInstead(remaining[0]);
  voteRemaining(byId(id));
  advance(null);
};

const shortcuts = {
  j: () => move(1),
  k: () => move(-1),
  a: onCurrentCard(agree),
  r: onCurrentCard((card) => decide(card, "reject")),
  x: onCurrentCard((card) => decide(card, "cancel")),
  w: onCurrentCard((card) => decide(card, "withdraw")),
  e: () => startTyping(openEditor, "there is nothing to edit here"),
  c: () => startTyping((card) => reasonBox(card)?.focus(), "there is no item here to give a reason for"),
  A: onRemainingCards("approve-remaining"),
  R: onRemainingCards("reject-remaining"),
  s: () => byId("submit") && hadTimeToRead() && actAsSeen(byId("submit"), keyTime()),
  m: () => isInStep() && byId("take")?.click(),
  n: () => isInStep() && leave(byId("next") ?? byId("to-inbox"), noteLeavingByShortcut),
  u: () => isInStep() && leave(byId("to-inbox")),
};
onKeys(shortcuts);
watchForText(shortcuts);

thread.addEventListener("redrawn", ({ detail }) => {
  if (!detail.hasBatchArrived) return;
  arrivedAt = performance.now();
  pauseKeys("a new batch has arrived", { onlyOnKey: true });
});

// Esc, Enter and Space in a field or on a button

function leaveField(field, card) {
  if (!card) return field.blur();
  card.focus({ preventScroll: true });
  if (!isInView(card)) bringIntoView(card);
}

/** The vote that Enter casts in this part of a card, if any. */
function choiceOnEnter(card, target) {
  if (target.matches(".reason") && buttonFor(card, "reject")) return "reject";
  if (buttonFor(card, "respond")) return "respond";
  return target.closest(".editor") && "approve";
}

thread.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const card = target.closest(".card");
  const withControl = event.ctrlKey || event.metaKey;
  const mayPress = () => hadTimeToRead() && (isPartlyInView(target) || showInstead(card, target));
  if (event.isComposing) return;
  if (key === "Escape" && isField(target)) return leaveField(target, card);
  // Holding Enter in a reason must not go on to press Submit.
  if (key === "Enter" && event.repeat && !target.matches("textarea")) return event.preventDefault();
  if (key === "Enter" && (withControl || target.matches("input"))) {
    event.preventDefault();
    if (target.id === "message") return byId("send").click();
    if (target.matches(".add-note textarea")) return target.form.querySelector("button").click();
    // A radio or a checkbox shows nothing of what is typed at it, so Enter alone does not save there.
    const choice = card && (withControl || target.matches(".reason, input.is-text, input.is-number")) && choiceOnEnter(card, target);
    if (!choice || !mayPress()) return;
    // Enter may be meant only to finish the text, so it saves, and sends nothing that cannot be taken back.
    decide(card, choice, { maySubmit: withControl });
    if (!withControl) holdNextKeys();
  } else if (card && ["Enter", " "].includes(key) && target.matches("button, [name=step]") && !mayPress()) {
    event.preventDefault();
  }
});
