// The parts of a thread's page that its scripts share.

export const byId = (id) => document.getElementById(id);
export const thread = byId("thread");
export const cards = () => [...thread.querySelectorAll(".card")];
