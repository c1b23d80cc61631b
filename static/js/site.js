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

const menu = document.querySelector(".menu");
document.addEventListener("click", (event) => menu?.contains(event.target) || menu?.removeAttribute("open"));
document.addEventListener("keydown", (event) => event.key === "Escape" && menu?.removeAttribute("open"));

// A browser drops the answer to a form that is sent again. Where that answer holds a new session, send it only once.
let sentAt = -Infinity;
document.querySelector("form[data-once]")?.addEventListener("submit", (event) => {
  if (event.timeStamp - sentAt < 10_000) event.preventDefault();
  else sentAt = event.timeStamp;
});
