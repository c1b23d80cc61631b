// A thread's page: where it opens, what it scrolls to as things happen, and who else is here.

import { isField } from "../keys.js";
import { follow } from "../live.js";
import { pauseForMissedKey } from "../pause.js";
import { bringIntoView, current, goTo, startBatch } from "./current.js";
import { byId, thread } from "./elements.js";
import { inTurn, post, redraw } from "./requests.js";
import "./shortcuts.js";

let wasStalled = Boolean(byId("stall"));

function showPresence(names) {
  const others = names.filter((name) => name !== thread.dataset.user);
  const list = new Intl.ListFormat("en").format(others);
  byId("presence").querySelector(".text").textContent = `${list} ${others.length > 1 ? "are" : "is"} also here`;
  byId("presence").hidden = !others.length;
}

thread.addEventListener("redrawn", ({ detail: { hasBatchArrived, wasAtEnd } }) => {
  if (hasBatchArrived) startBatch();
  if (hasBatchArrived && current()) {
    if (!isField(document.activeElement)) goTo(current());
  } else if (document.activeElement === document.body && byId("stall") && !wasStalled) {
    byId("stall").scrollIntoView({ block: "nearest" });
  } else if (wasAtEnd && !byId("review") && byId("working")) {
    scrollTo(0, document.documentElement.scrollHeight);
  }
  wasStalled = Boolean(byId("stall"));
});

follow(`/ws/v1/threads/${thread.dataset.id}/?presence=1`, {
  restMs: 100,
  refresh: () => inTurn(async () => redraw((await post(thread.dataset.updates + location.search)).html)),
  onMessage({ type, names }) {
    if (type === "presence" || type === "lost") showPresence(names ?? []);
  },
});

startBatch();
if (!location.hash && !location.search) {
  if (current() && !byId("warnings")) goTo(current());
  else bringIntoView(byId("now"));
}
if (window.wasKeyPressed) pauseForMissedKey();
