// What every page does.

import { onKeys } from "./keys.js";
import { showTimes } from "./time.js";

showTimes();
setInterval(showTimes, 1000);

const help = document.getElementById("shortcuts");
if (help) {
  onKeys({ "?": () => help.showModal() });
  document.getElementById("show-shortcuts").addEventListener("click", () => help.showModal());
}

function closeMenus(isKept) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = isKept(menu);
}
document.addEventListener("click", ({ target }) => {
  closeMenus((menu) => menu.contains(target) && !target.closest("button"));
  if (target.closest("[data-closes]")) {
    const question = target.closest("details");
    question.open = false;
    question.querySelector("summary").focus();
  }
});
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(() => false));

// A browser cannot point at a field that is folded away, so the form would seem to do nothing.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

// A browser drops the answer to a form that is sent again. Where the first one changes the login, send only that.
let sentAt = -Infinity;
document.querySelector("form[data-once]")?.addEventListener("submit", (event) => {
  if (event.timeStamp - sentAt < 10_000) event.preventDefault();
  else sentAt = event.timeStamp;
});
