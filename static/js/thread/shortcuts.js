// What each key does on a thread's page. A chord decides only what the reviewer can see and has had time to see.

import { cameByShortcut, isField, noteLeavingByShortcut, onKeys } from "../keys.js";
import { tell } from "../notice.js";
import { actAsSeen, leave } from "./actions.js";
import { advance, bringIntoView, current, isInView, isPartlyInView, move, setWaiting } from "./current.js";
import { focusField, hasUnsentDrafts, reasonBox } from "./drafts.js";
import { byId, thread } from "./elements.js";
import { READING_MS } from "./requests.js";
import { remainingCards, vote, voteRemaining } from "./votes.js";

// A chord that is pressed just as one batch gives way to another may be meant for either.
let batchChangedAt = -Infinity;
if (cameByShortcut) batchChangedAt = performance.now();
thread.addEventListener("redrawn", ({ detail }) => {
  if (detail.hasBatchArrived) batchChangedAt = performance.now();
});

// These checks say whether a key may act, and tell the reviewer if it may not.

let ignored = { at: -Infinity };
const isRecent = (time) => performance.now() - time < READING_MS;

function ignoreKey(message) {
  ignored = { at: performance.now(), message };
  tell(message);
  return false;
}

/** The chords that closely follow an ignored one would each land on the wrong card, so they are ignored too. */
const isInStep = () => !isRecent(ignored.at) || ignoreKey(ignored.message);

function hadTimeToRead() {
  if (!isRecent(batchChangedAt)) return isInStep();
  return ignoreKey("You have only just moved to another batch, so your keys did nothing. Read it, then press again.");
}

function showInstead(card, element = card) {
  // The notice does not cover the middle of the window.
  bringIntoView(element, "center");
  return ignoreKey(`Item ${card.dataset.number} was out of view, so your keys did nothing. Read it, then press again.`);
}

const mayPress = (control, card) => hadTimeToRead() && (isPartlyInView(control) || showInstead(card, control));

// These are the things that keys do.

const buttonFor = (card, choice) => card.querySelector(`[name=choice][value=${choice}]`);

function decide(card, choice) {
  const button = buttonFor(card, choice);
  if (card.dataset.status === "expire") {
    // It uses up its chord, so that the chords behind it reach the cards that they were meant for.
    tell(`Item ${card.dataset.number} has expired.`);
    setWaiting(card, false);
  } else if (button?.disabled && card.querySelector("[data-must-reveal]") && choice !== "withdraw") {
    return ignoreKey(`A mask covers a part of item ${card.dataset.number}. Reveal it first.`);
  } else if (!button || (button.disabled && choice !== "withdraw")) {
    return ignoreKey(`Item ${card.dataset.number} does not offer you “${choice}”.`);
  } else vote(card, choice);
  if (choice !== "withdraw") advance(card);
}

function openEditor(card) {
  const fields = card.querySelector(".editor-fields");
  if (!fields) return ignoreKey(`Item ${card.dataset.number} has nothing that you can edit.`);
  fields.closest("details")?.setAttribute("open", "");
  focusField(fields);
}

function agree(card) {
  if (!buttonFor(card, "respond")) decide(card, "approve");
  else if (card.querySelector(".editor[data-dirty]")) decide(card, "respond");
  else openEditor(card);
}

/** Save or send what is typed in this field. */
function saveField(field) {
  if (!isField(field)) return;
  if (field.matches(".composer textarea")) return field.form.querySelector("button").click();
  const card = field.closest(".card");
  if (!card || !mayPress(field, card)) return;
  if (field.matches(".reason") && buttonFor(card, "reject")) decide(card, "reject");
  else if (buttonFor(card, "respond")) decide(card, "respond");
  else if (field.closest(".editor")) decide(card, "approve");
}

const onCurrentCard = (handler) => () => {
  const card = current();
  if (!card) tell("No item is selected. Select one with j or k.");
  else if (card.hasAttribute("data-stub")) ignoreKey(`Item ${card.dataset.number} is still loading, so your keys did nothing.`);
  else if (hadTimeToRead() && (isInView(card) || showInstead(card))) handler(card);
};

const onButton = (id, handler) => () => {
  const button = byId(id);
  if (button && !button.disabled && hadTimeToRead()) handler(button);
};

/** It is meant for more cards than a window holds, so it is enough that one of them is in view. */
function decideRemaining(button) {
  const remaining = remainingCards(button);
  if (remaining.length && !remaining.some(isInView)) return showInstead(remaining[0]);
  voteRemaining(button);
  advance(null);
}

function submit(button) {
  // Someone who ends a note with "!" may still be holding Shift when they mean to save it.
  if (document.activeElement.matches(".composer textarea")) return ignoreKey("To submit the batch, first leave this box with Esc.");
  actAsSeen(button);
}

/** The key may be a letter of a word, whose next space would answer the question whether to lose a draft. */
function leaveByKey(link) {
  if (hasUnsentDrafts() || !byId("unsent").hidden) return tell("What you typed here is not saved. To leave, use the button.");
  if (!isInStep()) return;
  batchChangedAt = performance.now();
  leave(link, noteLeavingByShortcut);
}

onKeys({
  j: () => move(1),
  k: () => move(-1),
  n: () => leaveByKey(byId("next") ?? byId("to-inbox")),
  u: () => leaveByKey(byId("to-inbox")),
  "Control+Shift+1": onButton("take", (button) => button.click()),
  "Control+Shift+2": onCurrentCard((card) => decide(card, "withdraw")),
  "Control+Shift+3": onCurrentCard((card) => decide(card, "cancel")),
  "Control+Shift+4": onButton("reject-remaining", decideRemaining),
  "Control+Shift+5": onButton("approve-remaining", decideRemaining),
  // The keys on both sides of "approve" only open a field, so a finger that slips decides nothing.
  "Control+Shift+6": onCurrentCard(openEditor),
  "Control+Shift+7": onCurrentCard(agree),
  "Control+Shift+8": onCurrentCard((card) => reasonBox(card)?.focus()),
  "Control+Shift+9": onCurrentCard((card) => decide(card, "reject")),
  "Control+Shift+Enter": onButton("submit", submit),
  "Control+Enter": saveField,
});

// The rest is about Esc, Enter and Space in a field or on a button.

function leaveField(field, card) {
  if (!card) return field.blur();
  card.focus({ preventScroll: true });
  if (!isInView(card)) bringIntoView(card);
}

thread.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const card = target.closest(".card");
  if (event.isComposing) return;
  if (key === "Escape" && isField(target)) return leaveField(target, card);
  // A browser takes Enter in a one-line box for a press of its form's button.
  if (key === "Enter" && target.matches("input")) return event.preventDefault();
  if (!["Enter", " "].includes(key) || !target.matches("button, [name=step]")) return;
  if (key === "Enter" && event.repeat) event.preventDefault();
  else if (card && !mayPress(target, card)) event.preventDefault();
});
