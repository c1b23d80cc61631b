// What someone has typed and not yet sent. A draft is dirty from its first change until the server has it.

import { ask, parse } from "../live.js";
import { keepingCurrentInView } from "./current.js";
import { byId, thread } from "./elements.js";
import { act, inTurn } from "./requests.js";

const PREVIEW_MS = 250;
let changes = 0;
let previewing;
let lastPressAt = -Infinity;

export function fieldsOf(form, button) {
  const fields = new URLSearchParams(new FormData(form, button));
  // A picker that holds 31 February has no value, and would pass for one that was left empty.
  for (const input of form.querySelectorAll("input:invalid")) if (input.validity.badInput) fields.set(input.name, "unreadable");
  return fields;
}

export const reasonBox = (card) => card.querySelector(".reason");

export function hasUnsavedReason(card) {
  const box = reasonBox(card);
  return Boolean(box?.dataset.dirty) && box.value !== card.dataset.reason;
}

/** Make drafts of what a vote holds, so that it stays on the card when the vote is withdrawn. */
export function keepAsDrafts(card) {
  const editor = card.hasAttribute("data-saved-value") && card.querySelector(".editor");
  for (const draft of [reasonBox(card).value && reasonBox(card), editor].filter(Boolean)) draft.dataset.dirty = ++changes;
}

function isUnsent(draft) {
  if (draft.matches(".reason")) return draft.value.trim() && hasUnsavedReason(draft.closest(".card"));
  return draft.matches(".editor") || draft.value.trim();
}

let areDraftsDropped = false;
export const hasUnsentDrafts = () => !areDraftsDropped && [...thread.querySelectorAll("[data-dirty]")].some(isUnsent);

/** Ask before leaving the page, if that would lose something. */
export function mayDropDrafts() {
  areDraftsDropped = !hasUnsentDrafts() || confirm("What you have typed here is not saved. Leave, and lose it?");
  return areDraftsDropped;
}

addEventListener("beforeunload", (event) => hasUnsentDrafts() && event.preventDefault());

export function resetReason(card) {
  const box = reasonBox(card);
  if (!box) return;
  box.value = card.dataset.reason;
  delete box.dataset.dirty;
}

/** Remember the drafts as they are sent. `unchanged()` then gives those that nobody has touched since. */
export function snapshot(form, selector) {
  const sent = [...form.querySelectorAll(selector)].map((draft) => [draft, draft.dataset.dirty]);
  const unchanged = () => sent.filter(([draft, mark]) => draft.dataset.dirty === mark).map(([draft]) => draft);
  return { unchanged, saved: () => unchanged().forEach((draft) => delete draft.dataset.dirty) };
}

/** Focus the first field in the element. If it has none, focus its card, and never a button. */
export function focusField(within) {
  const field = within?.querySelector("textarea, select, input:not([type=hidden])") ?? within?.closest(".card");
  field?.focus();
}

/** Put the focus in a field of the new editor, unless the reviewer has gone on to something else since `askedAt`. */
function replaceEditor(editor, html, { isDirty, fieldToFocus, askedAt }) {
  const mayFocus = lastPressAt <= askedAt || editor.contains(document.activeElement);
  const fresh = parse(html);
  if (isDirty) fresh.dataset.dirty = ++changes;
  if (editor.querySelector(":scope > details")?.open) fresh.querySelector(":scope > details").open = true;
  keepingCurrentInView(() => editor.replaceWith(fresh));
  if (mayFocus) focusField(fresh.querySelector(fieldToFocus));
}

export function showErrors(editor, html, askedAt) {
  replaceEditor(editor, html, { isDirty: true, fieldToFocus: "[data-field]:has(> .about-field > .error)", askedAt });
}

for (const type of ["keydown", "pointerdown"]) addEventListener(type, () => (lastPressAt = performance.now()), { capture: true });

function drawn(editor, change) {
  const body = fieldsOf(editor.closest("form"));
  body.set("change", change);
  return ask(editor.dataset.url, body);
}

async function preview(editor) {
  if (!editor.isConnected || !editor.dataset.dirty) return;
  // If the server does not answer, no diff is better than one of what was typed earlier.
  const answer = await drawn(editor, "").catch(() => ({}));
  const lines = answer.editor ? parse(answer.editor).querySelector(".editor-diff").children : [];
  keepingCurrentInView(() => editor.querySelector(".editor-diff").replaceChildren(...lines));
}

thread.addEventListener("input", ({ target }) => {
  const draft = target.closest("[data-draft]");
  if (!draft) return;
  draft.dataset.dirty = ++changes;
  // The error was about what the field held before.
  for (const error of target.closest("[data-field]")?.querySelectorAll(":scope > .about-field > .error") ?? []) error.style.visibility = "hidden";
  target.removeAttribute("aria-invalid");
  if (!draft.querySelector(".editor-diff")) return;
  draft.dataset.edited = "";
  clearTimeout(previewing);
  previewing = setTimeout(() => inTurn(() => preview(draft)), PREVIEW_MS);
});

thread.addEventListener("click", ({ target }) => {
  const change = target.closest("[data-change]")?.dataset.change;
  const card = target.closest(".card");
  const askedAt = performance.now();
  if (!change) return;
  act(async () => {
    let editor, mark, answer;
    do {
      // Again if they typed meanwhile, since the answer replaces every field.
      if (!(editor = card.querySelector(".editor"))?.isConnected) return true;
      mark = editor.dataset.dirty;
      answer = await drawn(editor, change);
    } while (editor.dataset.dirty !== mark);
    // After a discard, the editor still differs from an edit or answer that is saved.
    const afterReset = { discard: card.hasAttribute("data-saved-value"), restore: false };
    const isDirty = afterReset[change] ?? (Boolean(mark) || change.includes(":"));
    replaceEditor(editor, answer.editor, { isDirty, fieldToFocus: `[data-field="${answer.focus ?? "value"}"]`, askedAt });
    return true;
  });
});

export function keepUnsent(text) {
  const line = Object.assign(document.createElement("pre"), { className: "code", textContent: text });
  byId("unsent").querySelector(".panel-body").append(line);
  byId("unsent").hidden = false;
}

// If a card goes while someone is typing in it, their text stays on the page.
thread.addEventListener("redrawn", ({ detail }) => {
  for (const draft of detail.lost) {
    const boxes = draft.matches("input, textarea") ? [draft] : [...draft.querySelectorAll("textarea, input.is-text, input.is-number")];
    for (const box of boxes.filter((each) => each.value)) keepUnsent(box.value);
  }
});
