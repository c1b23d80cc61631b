// Reading the keyboard.
//
// A plain key is one that prose can produce, so it may only move about.
// Whatever changes something takes a chord, which is Ctrl and Shift with a digit or with Enter.
// Browsers and text editing have taken the letters, and the digits are on the same keys in nearly every layout.
// A Mac uses Ctrl too, because Cmd and Shift with a digit takes screenshots.

const toggle = document.getElementById("shortcuts-on");
if (toggle) {
  toggle.checked = localStorage.getItem("shortcuts") !== "off";
  toggle.addEventListener("change", () => localStorage.setItem("shortcuts", toggle.checked ? "on" : "off"));
}

// Each page learns from the one before whether a shortcut opened it.
const BY_KEY = "by-key";
export const cameByShortcut = Boolean(sessionStorage.getItem(BY_KEY));
sessionStorage.removeItem(BY_KEY);

export const noteLeavingByShortcut = () => sessionStorage.setItem(BY_KEY, "yes");

export const isField = (element) => element.matches("input, textarea, select, [data-no-shortcuts] *");

/** Return the chord as `aria-keyshortcuts` spells it, or null if it is none of ours. */
function chordName({ key, code, ctrlKey, shiftKey }) {
  if (key === "Enter") return shiftKey ? "Control+Shift+Enter" : "Control+Enter";
  if (!ctrlKey || !shiftKey || !code.startsWith("Digit")) return null;
  // On a few digits, Persian and Arabic layouts type an invisible joiner, and Swiss and Turkish ones zoom in.
  if (/[\p{Cf}+]/u.test(key)) return null;
  return `Control+Shift+${code.at(-1)}`;
}

function plainName({ key, code, shiftKey }) {
  if (shiftKey && /^\p{L}$/u.test(key)) return null;
  // A layout without Latin letters has them where a US keyboard does.
  if (/^[^\p{ASCII}\p{Script=Latin}]$/u.test(key) && code.startsWith("Key")) return code.at(-1).toLowerCase();
  return key.toLowerCase();
}

function shortcutName(event) {
  // A browser's autofill sends an event that has no key.
  if (!toggle?.checked || !event.key || event.isComposing || document.querySelector("dialog[open]")) return null;
  // Option and AltGr type characters, and Windows reports AltGr as Ctrl with Alt.
  if (event.altKey || event.getModifierState("AltGraph")) return null;
  if (event.ctrlKey || event.metaKey) return chordName(event);
  if (isField(event.target)) return null;
  return plainName(event);
}

/** Call each handler, with the element that has the focus, when its key or chord is pressed. */
export function onKeys(handlers) {
  document.addEventListener("keydown", (event) => {
    const name = shortcutName(event);
    if (!Object.hasOwn(handlers, name)) return;
    event.preventDefault();
    // Only the keys that step through a list repeat when they are held down.
    if (!event.repeat || name === "j" || name === "k") handlers[name](event.target);
  });
}
