// Showing the true values behind a card's or a chip's masks. They stay until they are hidden, or the page is left.

import { parse } from "../live.js";
import { byId, thread } from "./elements.js";
import { act, send } from "./requests.js";

thread.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-reveal]");
  if (target.closest("[data-hide-revealed]")) {
    const box = target.closest("[data-client]");
    box.replaceChildren();
    thread.querySelector(`[aria-controls="${box.id}"]`)?.focus();
  }
  if (!button) return;
  const boxId = button.getAttribute("aria-controls");
  act(async () => {
    const answer = await send(button.dataset.reveal, new URLSearchParams());
    byId(boxId)?.replaceChildren(parse(answer.revealed));
    byId(boxId)?.firstElementChild.focus();
    return true;
  });
});
