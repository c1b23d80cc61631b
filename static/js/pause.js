// Keys are paused when they may have been meant for something that is no longer there. Esc or a click turns them on.

const TEXT_BOXES = "textarea, input:not([type=checkbox], [type=radio])";
// Set for the next page, whose first keys would otherwise land one item too early.
const MISSED_KEY = "missed-key";

const banner = document.getElementById("keys-off");
let isLeaving = false;
let hasPause = false;

export const isPaused = () => hasPause;
export const isHelpOpen = () => Boolean(document.querySelector("dialog[open]"));
export const isCharacter = (event) => event.key?.length === 1 && !event.ctrlKey && !event.metaKey;

/** `cause` completes the sentence "Shortcuts are off, because". The first cause stays on the page.
 * Someone who may not be using keys is told `onlyOnKey`. */
export function pauseKeys(cause, { onlyOnKey = false } = {}) {
  if (isPaused()) return;
  banner.querySelector(".text").textContent = `Shortcuts are off, because ${cause}. Press Esc or click to turn them on.`;
  [hasPause, banner.hidden] = [true, onlyOnKey];
}

export const pauseForMissedKey = () => pauseKeys("a key was pressed while a page was loading, and it did nothing");

/** While the next page is on its way, a key is probably meant for that page. */
export function setLeaving(value) {
  isLeaving = value;
}

function resumeKeys() {
  if (isHelpOpen()) return;
  [hasPause, banner.hidden] = [false, true];
  banner.querySelector(".text").textContent = "";
  isLeaving = false;
  sessionStorage.removeItem(MISSED_KEY);
}

/** Whether the key would press a button, follow a link, tick a box or save a field. */
function wouldPress({ key, target, ctrlKey, metaKey }) {
  if (key === " ") return !target.matches(TEXT_BOXES);
  return key === "Enter" && (ctrlKey || metaKey || !target.matches("textarea"));
}

function onKey(event) {
  if (event.key === "Escape" && !event.repeat && !event.isComposing) return resumeKeys();
  if (isLeaving && isCharacter(event) && !event.repeat) {
    sessionStorage.setItem(MISSED_KEY, "yes");
    pauseForMissedKey();
  }
  if (isPaused() && (wouldPress(event) || !event.target.matches(TEXT_BOXES))) banner.hidden = false;
  if (isPaused() && !isHelpOpen() && wouldPress(event)) {
    event.preventDefault();
    event.stopPropagation();
  }
}

if (banner) {
  addEventListener("keydown", onKey, { capture: true });
  // A click that a key or a script made has a count of zero.
  addEventListener("click", (event) => event.detail > 0 && resumeKeys(), { capture: true });
  addEventListener("beforeunload", (event) => {
    setLeaving(true);
    // The browser has asked whether to leave, and the answer may have been no.
    setTimeout(() => event.defaultPrevented && setLeaving(false));
  });
  addEventListener("pagehide", () => setLeaving(false));
  if (sessionStorage.getItem(MISSED_KEY)) pauseForMissedKey();
  sessionStorage.removeItem(MISSED_KEY);
}
