// Single-key shortcuts. They are off while someone types, and can be turned off altogether.

const toggle = document.getElementById("shortcuts-on");
if (toggle) {
  toggle.checked = localStorage.getItem("shortcuts") !== "off";
  toggle.addEventListener("change", () => localStorage.setItem("shortcuts", toggle.checked ? "on" : "off"));
}

export const isTyping = (target) => target.matches("textarea, select, input:not([type=checkbox], [type=radio])");

export function onKeys(handlers) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !toggle?.checked) return;
    if (isTyping(event.target) || document.querySelector("dialog[open]")) return;
    // By Shift and not by case, so that Caps Lock cannot turn "approve" into "approve remaining".
    const letter = /^[a-z]$/i.test(event.key) && (event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase());
    const key = letter || event.key;
    if (!Object.hasOwn(handlers, key)) return;
    event.preventDefault();
    // A key that is held down may move, but it decides only once.
    if (!event.repeat || key === "j" || key === "k") handlers[key](event);
  });
}
