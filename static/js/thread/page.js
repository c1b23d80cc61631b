// A thread's page: where it opens, what it scrolls to as things happen, and who else is here.

import { isField } from "../keys.js";
import { follow } from "../live.js";
import { bringIntoView, current, goTo, startBatch } from "./current.js";
import { byId, thread } from "./elements.js";
import { drawPartsInTime } from "./parts.js";
import { inTurn, post, redraw } from "./requests.js";
import "./reveal.js";
import "./shortcuts.js";

const EARLIER_CALLS_MS = 10_000;

const troubleRun = () => byId("trouble")?.dataset.run;
let shownTrouble = troubleRun();

function showPresence(names) {
  const others = names.filter((name) => name !== thread.dataset.user);
  const list = new Intl.ListFormat("en").format(others);
  byId("presence").querySelector(".text").textContent = `${list} ${others.length > 1 ? "are" : "is"} also here`;
  byId("presence").hidden = !others.length;
}

thread.addEventListener("redrawn", ({ detail: { hasBatchArrived, wasAtEnd } }) => {
  if (hasBatchArrived) startBatch();
  if (troubleRun() && troubleRun() !== shownTrouble && !isField(document.activeElement)) {
    bringIntoView(byId("trouble"));
  } else if (hasBatchArrived && current()) {
    if (!isField(document.activeElement)) goTo(current());
  } else if (wasAtEnd && !byId("review") && byId("working")) {
    scrollTo(0, document.documentElement.scrollHeight);
  }
  shownTrouble = troubleRun();
});

const catchUp = follow(`/ws/v1/threads/${thread.dataset.id}/?presence=1`, {
  restMs: 100,
  refresh: () => inTurn(async () => redraw((await post(thread.dataset.updates + location.search)).html)),
  onMessage({ type, names }) {
    if (type === "presence" || type === "lost") showPresence(names ?? []);
  },
});

// The socket tells only of this thread, and a card also says what has happened in others.
const lookAtOtherThreads = () => byId("review") && !document.hidden && catchUp();
setInterval(lookAtOtherThreads, EARLIER_CALLS_MS);
document.addEventListener("visibilitychange", lookAtOtherThreads);

drawPartsInTime(catchUp);
startBatch();
if (!location.hash && !location.search) {
  if (byId("trouble")) bringIntoView(byId("trouble"));
  else if (current()) goTo(current());
  else bringIntoView(byId("now"));
}
