// Notes a key that is pressed before the page's modules have loaded. It is no module itself, so that it runs first.

addEventListener("keydown", (event) => {
  if (event.key?.length === 1 && !event.repeat && !event.ctrlKey && !event.metaKey) window.wasKeyPressed = true;
});
