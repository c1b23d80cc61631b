// What someone has typed and not yet sent. A draft is dirty from its first change until the server has it.

import { ask, parse } from "../live.js";
import { act, inTurn, thread } from "./requests.js";

const PREVIEW_MS = 250;
let changes = 0;
let previewing;

export const fieldsOf = (form, button) => new URLSearchParams(new FormData(form, button));

/** Remember the drafts as they are sent. `unchanged()` then gives those that nobody has touched since. */
export function snapshot(form, selector) {
  const sent = [...form.querySelectorAll(selector)].map((draft) => [draft, draft.dataset.dirty]);
  const unchanged = () => sent.filter(([draft, mark]) => draft.dataset.dirty === mark).map(([draft]) => draft);
  return { unchanged, saved: () => unchanged().forEach((draft) => delete draft.dataset.dirty) };
}

export function focusField(within) {
  within?.querySelector("textarea, select, input:not([type=hidden]), button")?.focus();
}

export function replaceEditor(editor, html, isDirty = true) {
  const fresh = parse(html);
  if (isDirty) fresh.dataset.dirty = ++changes;
  if (editor.querySelector(":scope > details")?.open) fresh.querySelector(":scope > details").open = true;
  editor.replaceWith(fresh);
  return fresh;
}

function drawn(editor, change) {
  const body = fieldsOf(editor.closest("form"));
  body.set("change", change);
  return ask(editor.dataset.url, body);
}

async function preview(editor) {
  if (!editor.isConnected || !editor.dataset.dirty) return;
  const fresh = parse((await drawn(editor, "")).editor);
  editor.querySelector(".editor-diff").replaceWith(fresh.querySelector(".editor-diff"));
}

thread.addEventListener("input", ({ target }) => {
  const draft = target.closest("[data-draft]");
  if (!draft) return;
  draft.dataset.dirty = ++changes;
  if (!draft.querySelector(".editor-diff")) return;
  clearTimeout(previewing);
  previewing = setTimeout(() => inTurn(() => preview(draft)).catch(() => {}), PREVIEW_MS);
});

thread.addEventListener("click", ({ target }) => {
  const change = target.closest("[data-change]")?.dataset.change;
  const card = target.closest(".card");
  if (!change) return;
  act(async () => {
    let editor, mark, answer;
    do {
      // Again if they typed meanwhile, since the answer replaces every field.
      if (!(editor = card.querySelector(".editor"))?.isConnected) return;
      mark = editor.dataset.dirty;
      answer = await drawn(editor, change);
    } while (editor.dataset.dirty !== mark);
    // After a discard, the editor still differs from a vote that was cast with it.
    const differs = change === "discard" ? editor.hasAttribute("data-saved") : Boolean(mark) || change.includes(":");
    const fresh = replaceEditor(editor, answer.editor, differs);
    fresh.toggleAttribute("data-saved", editor.hasAttribute("data-saved"));
    focusField(fresh.querySelector(`[data-field="${answer.focus ?? "value"}"]`));
  });
});

// If a card goes while someone is typing in it, their text stays on the page.
thread.addEventListener("redrawn", ({ detail }) => {
  const unsent = document.getElementById("unsent");
  for (const draft of detail.lost) {
    const boxes = draft.matches("input") ? [draft] : [...draft.querySelectorAll("textarea, input[type=text]")];
    for (const box of boxes.filter((each) => each.value)) {
      const text = Object.assign(document.createElement("pre"), { className: "code", textContent: box.value });
      unsent.querySelector(".panel-body").append(text);
      unsent.hidden = false;
    }
  }
});
