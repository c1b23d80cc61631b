// The form that describes a tool. The server draws the preview again as the admin types.

import { ask, parse } from "./live.js";
import { dismiss, tell } from "./notice.js";

const PREVIEW_MS = 200;
const form = document.getElementById("tool");
let timer;
let changes = 0;
let isSaving = false;

async function preview() {
  const drawnFor = changes;
  try {
    const { html } = await ask(form.action, new FormData(form));
    if (drawnFor !== changes) return;
    document.getElementById("preview").replaceWith(parse(html));
    dismiss();
  } catch (error) {
    tell(`${error.message} The preview may be out of date.`);
  }
}

function noteChange() {
  changes++;
  clearTimeout(timer);
  timer = setTimeout(preview, PREVIEW_MS);
}

form.addEventListener("input", noteChange);
form.addEventListener("click", ({ target }) => {
  const path = target.closest("[data-placeholder]")?.dataset.placeholder;
  if (!path) return;
  const title = document.getElementById("id_title");
  title.setRangeText(`{${path}}`, title.selectionStart, title.selectionEnd, "end");
  title.focus();
  noteChange();
});
form.addEventListener("submit", () => (isSaving = true));
addEventListener("beforeunload", (event) => changes && !isSaving && event.preventDefault());
