// Single-key shortcuts. They never act in a form control or while keys are paused, and can be turned off altogether.

import { isHelpOpen, isPaused } from "./pause.js";

const toggle = document.getElementById("shortcuts-on");
if (toggle) {
  toggle.checked = localStorage.getItem("shortcuts") !== "off";
  toggle.addEventListener("change", () => localStorage.setItem("shortcuts", toggle.checked ? "on" : "off"));
}

// Whether a shortcut opened this page.
const BY_KEY = "by-key";
export const cameByShortcut = Boolean(sessionStorage.getItem(BY_KEY));
sessionStorage.removeItem(BY_KEY);

export const noteLeavingByShortcut = () => sessionStorage.setItem(BY_KEY, "yes");

export const isField = (element) => element.matches("input, textarea, select, [data-no-shortcuts] *");

/** The key as a table of shortcuts names it, or null if it was pressed where shortcuts do not apply. */
export function shortcutName(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !toggle?.checked) return null;
  if (isField(event.target) || isHelpOpen() || isPaused()) return null;
  // By Shift and not by case, so that Caps Lock cannot turn "approve" into "approve remaining".
  if (/^[a-z]$/i.test(event.key)) return event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
  return event.key;
}

export function onKeys(handlers) {
  document.addEventListener("keydown", (event) => {
    const key = shortcutName(event);
    if (!Object.hasOwn(handlers, key)) return;
    event.preventDefault();
    // A key that is held down may move, but it decides only once.
    if (!event.repeat || key === "j" || key === "k") handlers[key]();
  });
}
