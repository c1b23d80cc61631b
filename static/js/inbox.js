// The inbox: live rows that stay put under the pointer, its keys, and desktop notifications.

import { noteLeavingByShortcut, onKeys } from "./keys.js";
import { ask, follow, morph, parse } from "./live.js";
import { tell } from "./notice.js";

const inbox = document.getElementById("inbox");
const rows = document.getElementById("rows");
const filters = document.getElementById("filters");
const catchUp = document.getElementById("catch-up");
let latest = null;

// Rows

/** Whether someone may be about to open a row. A finger gives no warning. */
const isAimedAt = () => rows.matches(":hover, :focus-within") || matchMedia("(hover: none)").matches;

/** Keep every row where it is. One that has gone leaves its place, and new ones can only join at the end. */
function holdStill(fresh) {
  const list = fresh.querySelector("#rows");
  const order = [...list.children].map((row) => row.id).join();
  const arrived = new Map([...list.children].map((row) => [row.id, row]));
  const held = [...rows.children].map((row) => {
    const next = arrived.get(row.id) ?? row.cloneNode(true);
    next.toggleAttribute("data-gone", !arrived.delete(row.id));
    return next;
  });
  list.replaceChildren(...held, ...(inbox.dataset.view === "history" ? [] : arrived.values()));
  return order !== [...list.children].map((row) => row.id).join();
}

function show({ force = false } = {}) {
  const fresh = parse(latest);
  const isBehind = !force && rows.children.length > 0 && isAimedAt() && holdStill(fresh);
  morph(inbox, fresh);
  catchUp.hidden = !isBehind;
}

catchUp.addEventListener("click", () => show({ force: true }));
rows.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && !catchUp.hidden && setTimeout(show));

// Filters

async function refresh(options) {
  const address = location.href;
  const { html } = await ask(address);
  if (address !== location.href) return;
  latest = html;
  show(options);
}

/** The list changes without a new page, so that the focus stays in its control. */
function followAddress() {
  sessionStorage.setItem("inbox", location.search);
  refresh({ force: true }).catch(() => location.reload());
}

sessionStorage.setItem("inbox", location.search);
filters.addEventListener("change", (event) => event.target.matches("select") && filters.requestSubmit());
filters.addEventListener("submit", (event) => {
  event.preventDefault();
  const url = new URL(filters.action);
  url.search = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  filters.elements.q.blur();
  if (url.href !== location.href) history.pushState(null, "", url);
  followAddress();
});
addEventListener("popstate", () => {
  filters.elements.q.value = new URLSearchParams(location.search).get("q") ?? "";
  followAddress();
});
filters.addEventListener("keydown", (event) => event.key === "Escape" && event.target.blur());

// Keys

function move(step) {
  const links = [...rows.querySelectorAll(".row-title")];
  const at = links.indexOf(document.activeElement);
  links[at < 0 ? 0 : at + step]?.focus();
}

function open(link) {
  if (link) noteLeavingByShortcut();
  link?.click();
}

onKeys({
  j: () => move(1),
  k: () => move(-1),
  o: () => open(rows.querySelector(":focus")),
  n: () => open(document.getElementById("start-reviewing")),
  "/": () => filters.elements.q.select(),
});

// Desktop notifications

const bell = document.getElementById("notify");
const { newest } = inbox.dataset;
const announced = new Set();
const isWanted = () => window.Notification?.permission === "granted" && localStorage.getItem("notify") === "on";

bell.hidden = !window.Notification;
bell.ariaPressed = isWanted();
bell.addEventListener("click", async () => {
  const wanted = !isWanted();
  if (wanted && (await Notification.requestPermission()) !== "granted") {
    tell("Your browser blocks notifications from this site. Allow them in its site settings.");
  }
  localStorage.setItem("notify", wanted ? "on" : "off");
  bell.ariaPressed = isWanted();
});

function announce({ thread }) {
  const batch = thread?.status === "waiting" && thread.current_batch;
  if (!batch || batch < newest || announced.has(batch)) return;
  announced.add(batch);
  if (!isWanted() || document.hasFocus()) return;
  const notification = new Notification(`${thread.agent} is waiting for a decision`, { body: thread.title, tag: batch });
  notification.onclick = () => {
    focus();
    location.assign(`/threads/${thread.id}/`);
  };
}

follow("/ws/v1/inbox/?rights=1", {
  restMs: 500,
  refresh,
  onMessage: (message) => (message.type === "rights.changed" ? followAddress() : announce(message)),
});
