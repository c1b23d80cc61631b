// Keeping the rest of a sentence from acting as shortcuts.

import { isField, shortcutName } from "../keys.js";
import { isPaused, pauseKeys } from "../pause.js";

// Longer than the gap between two letters of a word.
const WORD_GAP_MS = 500;
// These open a field or leave the page, so a key straight after one is no shortcut.
const FINAL_KEYS = ["e", "n", "u"];
// A key that sends or takes the batch, or approves cards that may be out of view, waits to see whether a word follows.
// The page marks the buttons of these keys.
const waitingButton = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);
const ALWAYS_WAITING = ["s", "A", "m"];

// The keys that wait to see whether they begin a word, each with its time. Null while keys act at once.
let held = null;
let enteredAt, releasing, releasedKeyAt;

/** When the key that is now acting was pressed. */
export const keyTime = () => releasedKeyAt ?? performance.now();

/** Change the page, and pause the keys if that takes away the field that has the focus. */
export function watchingFocusedField(change) {
  const field = document.activeElement;
  const wasInField = isField(field);
  change();
  const isUsable = () => field === document.activeElement && !field.disabled && field.checkVisibility();
  if (wasInField && !isUsable()) pauseKeys("the field that you were in has gone, and what you typed there was not sent");
}

/** Enter has left a field, but the reviewer may think that it began a new line. */
export function holdNextKeys() {
  [held, enteredAt] = [[], performance.now()];
}

/** Pause the keys at the first sign that the reviewer is typing text and not pressing these shortcuts. */
export function watchForText(shortcuts) {
  function release() {
    const keys = held ?? [];
    held = null;
    clearTimeout(releasing);
    for (const button of document.querySelectorAll("[data-held]")) button.removeAttribute("data-held");
    for (const { key, at } of keys) {
      releasedKeyAt = at;
      if (!isPaused() && !isField(document.activeElement)) shortcuts[key]();
    }
    releasedKeyAt = null;
  }

  function isText(key) {
    const isShortcut = Object.hasOwn(shortcuts, key);
    // Space scrolls or presses a button, and "?" opens the help.
    if (!held) return key.length === 1 && !isShortcut && !" ?".includes(key);
    if (key === "Enter") return held.length > 0 || performance.now() - enteredAt < WORD_GAP_MS;
    if (key === "c") return held.length > 0;
    return key.length === 1 && (!isShortcut || FINAL_KEYS.includes(held.at(-1)?.key));
  }

  function onKey(event) {
    const key = shortcutName(event);
    if (["Escape", "Tab"].includes(event.key)) return release();
    if (!key || event.repeat) return;
    if (isText(key)) {
      pauseKeys("you seem to be typing outside a text box. Check that the first letters cast no vote");
      release();
    } else if (key === "c") {
      // The reason follows at once, so its box cannot wait.
      return release();
    } else if (held ? key.length === 1 : ALWAYS_WAITING.includes(key) || waitingButton(key)) {
      waitingButton(key)?.toggleAttribute("data-held", true);
      (held ??= []).push({ key, at: performance.now() });
      clearTimeout(releasing);
      releasing = setTimeout(release, WORD_GAP_MS);
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  document.addEventListener("keydown", onKey, { capture: true });
  document.addEventListener("pointerdown", release, { capture: true });
}
