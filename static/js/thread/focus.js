// Prose has spaces and new lines, and those press whatever has the focus.
// So a control keeps the focus only if the reviewer reached it by keyboard, and only while it means the same.

import { thread } from "./elements.js";

const PRESSABLE = "button, summary, a, [type=checkbox], [type=radio]";

/** Take the focus off a control that a key could press. The next Tab still goes on from there. */
function letGo() {
  if (document.activeElement.matches(PRESSABLE)) document.activeElement.blur();
}

// A key can make a click too, and a click on a label reaches its checkbox with no sign of the pointer.
let isPointing = false;
addEventListener("pointerdown", () => (isPointing = true), { capture: true });
addEventListener("keydown", () => (isPointing = false), { capture: true });

// A press that slides off a button, or opens the context menu, focuses the button and makes no click.
for (const type of ["click", "pointerup", "pointercancel", "contextmenu"]) {
  addEventListener(type, () => isPointing && letGo(), { capture: true });
}

/** Redraw the page, and let go of the focused control if that changes its words or its batch. */
export function watchingFocus(redraw) {
  const control = document.activeElement;
  const words = control.textContent;
  const batch = thread.dataset.batch;
  redraw();
  if (control.textContent !== words || thread.dataset.batch !== batch) letGo();
}
