// A large batch is drawn in parts. The other cards are stubs, and their part is asked for when one nears the window.

import { thread } from "./elements.js";

const wanted = new Set();

/** The parts that the server is to draw in full. One that has been drawn stays so, because it may hold a draft. */
export function drawnParts() {
  for (const card of thread.querySelectorAll(".card:not([data-stub])")) wanted.add(card.dataset.part);
  return [...wanted].join(" ");
}

export function drawPartsInTime(refresh) {
  function onNear(entries) {
    const before = wanted.size;
    for (const entry of entries.filter((each) => each.isIntersecting)) wanted.add(entry.target.dataset.part);
    if (wanted.size > before) refresh();
  }
  const observer = new IntersectionObserver(onNear, { rootMargin: "100% 0px 300%" });

  function watch() {
    observer.disconnect();
    for (const stub of thread.querySelectorAll("[data-stub]")) observer.observe(stub);
  }
  thread.addEventListener("redrawn", watch);
  watch();
}
