// A thread's page: the current card, the keys, and who else is here.

import { isTyping, onKeys } from "../keys.js";
import { follow } from "../live.js";
import { tell } from "../notice.js";
import { actAsSeen, cards, vote, voteRemaining } from "./acts.js";
import { focusField } from "./drafts.js";
import { inTurn, post, READING_MS, redraw, thread } from "./requests.js";

const byId = (id) => document.getElementById(id);
const current = () => thread.querySelector(".card[data-current]");
const isToDo = (card) => card.matches("[data-to-do]:not([data-pending])");
let arrivedAt = -Infinity;
let wasStalled = Boolean(byId("stall"));
let submitted = Promise.resolve(true);

// The current card

function mark(card) {
  current()?.removeAttribute("data-current");
  card?.setAttribute("data-current", "");
}

function goTo(card) {
  mark(card);
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: card.offsetHeight > innerHeight - 160 ? "start" : "nearest" });
}

function move(step) {
  const all = cards();
  const card = current() ? all[all.indexOf(current()) + step] : all.at(step > 0 ? 0 : -1);
  if (card) goTo(card);
}

/** On to the next card that needs a vote. After the last one no card is current, so a stray key changes nothing. */
function advance(from) {
  const all = cards();
  const next = all.slice(all.indexOf(from) + 1).find(isToDo) ?? all.find(isToDo);
  if (next) return goTo(next);
  mark(null);
  byId("submit")?.focus();
}

thread.addEventListener("focusin", ({ target }) => target.closest(".card") && mark(target.closest(".card")));

// Keys

const buttonFor = (card, choice) => card.querySelector(`[name=choice][value=${choice}]`);

function decide(card, choice) {
  const button = buttonFor(card, choice);
  if (!button || (button.disabled && choice !== "withdraw")) {
    return tell(`Item ${card.dataset.number} does not offer you “${choice}”.`);
  }
  vote(card, choice);
  if (choice !== "withdraw") advance(card);
}

function edit(card) {
  const fields = card.querySelector(".editor-fields");
  if (!fields) return tell(`Item ${card.dataset.number} cannot be edited.`);
  fields.closest("details")?.setAttribute("open", "");
  focusField(fields);
}

function agree(card) {
  if (!buttonFor(card, "respond")) decide(card, "approve");
  else if (card.querySelector(".editor[data-dirty]")) decide(card, "respond");
  else edit(card);
}

/** A key that was on its way when a batch arrived was not meant for it. */
const onceRead = (handler) => () => {
  if (performance.now() - arrivedAt > READING_MS) handler();
  else tell("A new batch has just arrived, so that key was ignored.");
};
const onCard = (handler) => onceRead(() => current() && handler(current()));
const sweep = (id) =>
  onceRead(() => {
    if (!byId(id) || byId(id).disabled) return;
    voteRemaining(byId(id));
    advance(null);
  });

/** Leave once the votes are in, and not if a submit that was still on its way is refused. */
async function leave(link) {
  const wasSent = await submitted;
  await inTurn(() => {});
  if (!wasSent) return;
  const url = new URL(link.href);
  for (const [name, value] of new URLSearchParams(sessionStorage.getItem("inbox") ?? "")) {
    if (link.id === "to-inbox" || !["after", "view"].includes(name)) url.searchParams.set(name, value);
  }
  location.assign(url);
}

function submit() {
  if (!byId("submit")) return;
  const attempt = (submitted = actAsSeen(byId("submit")));
  attempt.then(() => setTimeout(() => submitted === attempt && (submitted = Promise.resolve(true)), READING_MS));
}

onKeys({
  j: () => move(1),
  k: () => move(-1),
  a: onCard(agree),
  r: onCard((card) => decide(card, "reject")),
  x: onCard((card) => decide(card, "cancel")),
  w: onCard((card) => decide(card, "withdraw")),
  e: onCard(edit),
  c: onCard((card) => card.querySelector(".reason")?.focus()),
  A: sweep("approve-remaining"),
  R: sweep("reject-remaining"),
  s: submit,
  n: () => leave(byId("next") ?? byId("to-inbox")),
  u: () => leave(byId("to-inbox")),
});

thread.addEventListener("click", (event) => {
  const link = event.target.closest("#next, #to-inbox");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  leave(link);
});

thread.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const card = target.closest(".card");
  if (event.isComposing) return;
  if (key === "Escape" && isTyping(target)) return card ? card.focus() : target.blur();
  if (key !== "Enter") return;
  // Holding Enter in a reason must not go on to press Submit.
  if (event.repeat && !target.matches("textarea")) return event.preventDefault();
  const isSaving = event.ctrlKey || event.metaKey || target.matches("input");
  if (!isSaving) return;
  event.preventDefault();
  if (target.id === "message") byId("send").click();
  else if (card && buttonFor(card, "respond")) decide(card, "respond");
  else if (target.matches(".reason")) decide(card, "reject");
  else if (target.closest(".editor")) decide(card, "approve");
});

// Live

function showPresence(names) {
  const others = names.filter((name) => name !== thread.dataset.user);
  const list = new Intl.ListFormat("en").format(others);
  byId("presence").querySelector(".text").textContent = `${list} ${others.length > 1 ? "are" : "is"} also here`;
  byId("presence").hidden = !others.length;
}

thread.addEventListener("redrawn", ({ detail: { isNewBatch, wasAtEnd } }) => {
  const first = isNewBatch && cards().find(isToDo);
  const isUnfocused = document.activeElement === document.body;
  if (first) {
    arrivedAt = performance.now();
    (isUnfocused ? goTo : mark)(first);
  } else if (isUnfocused && byId("stall") && !wasStalled) {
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

const first = cards().find(isToDo);
if (location.hash || location.search) mark(first);
else if (first && !byId("warnings")) goTo(first);
else {
  mark(first);
  byId("now").scrollIntoView({ block: byId("now").offsetHeight > innerHeight - 160 ? "start" : "nearest" });
}
