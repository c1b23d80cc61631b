// The rules form. The server draws every step; this sends them without leaving the page, so that Back stays useful.

import { ask, parse } from "./live.js";
import { dismiss, tell } from "./notice.js";
import { showTimes } from "./time.js";

const form = () => document.getElementById("rules");
let [typed, leaving, steps] = [false, false, Promise.resolve()];

function moveFocus() {
  (form().querySelector("[aria-invalid='true']") ?? document.getElementById(form().dataset.focus))?.focus();
}

/** A refresh only brings new choices, so it leaves alone whatever has been typed since it was sent. */
function takeChoices(fresh) {
  const unchecked = fresh.querySelector("#unchecked");
  if (unchecked) form().querySelector("#unchecked")?.replaceWith(unchecked);
  const choices = (select) => [...select.options].map((option) => option.value).join();
  for (const line of form().querySelectorAll(".comparison")) {
    const [path, value] = [line.querySelector("select"), line.querySelector("[name$='-value']")];
    const [freshPath, chosen] = [fresh.querySelector(`#${path.id}`), path.value];
    if (freshPath?.value !== chosen) continue;
    if (choices(freshPath) !== choices(path)) path.replaceChildren(...freshPath.children);
    path.value = chosen;
    value.placeholder = fresh.querySelector(`#${value.id}`).placeholder;
  }
}

async function send(button) {
  const body = new FormData(form());
  body.set("do", button);
  const { html, next } = await ask(form().action, body);
  dismiss();
  if (next) {
    leaving = true;
    location.assign(next);
  } else if (button === "refresh") {
    takeChoices(parse(html));
  } else {
    form().replaceWith(parse(html));
    typed &&= Boolean(document.getElementById("rule-form"));
    showTimes();
    moveFocus();
  }
}

document.addEventListener("submit", (event) => {
  if (event.target !== form()) return;
  event.preventDefault();
  const [sent, button] = [form(), event.submitter.value];
  if (sent.ariaBusy || leaving) return;
  if (button !== "refresh") sent.ariaBusy = true;
  steps = steps
    .then(() => send(button))
    .catch((error) => tell(`${error.message} Your changes are still on this page.`))
    .finally(() => button !== "refresh" && (sent.ariaBusy = null));
});
// By the second click of a double click, another rule's button may lie under the pointer.
document.addEventListener("click", (event) => event.detail > 1 && event.target.closest("#rules button") && event.preventDefault());
document.addEventListener("input", () => (typed = true));
document.addEventListener("change", ({ target }) => {
  if (target.matches("#id_tool, #id_other_tool, #id_when, [name$='-path'], [name$='-operator']")) document.getElementById("refresh").click();
});
addEventListener("beforeunload", (event) => !leaving && (typed || "unsaved" in form().dataset) && event.preventDefault());
moveFocus();
