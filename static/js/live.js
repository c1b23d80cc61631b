// Keeping a page current. The socket only says that something changed; the server then draws the page again.

import { Idiomorph } from "../vendor/idiomorph/idiomorph.esm.js";
import { showTimes } from "./time.js";

const PING_MS = 20_000;
const LONGEST_RETRY_MS = 5000;
const REVOKED = { 4401: "You have been signed out.", 4403: "You may no longer see this thread." };
// What people and scripts set on the page, and the server knows nothing of.
const OWN_ATTRIBUTES = new Set(["open", "data-current", "data-pending", "data-unsaved", "data-changed", "data-busy", "data-held"]);

const connection = document.getElementById("connection");
let revoked = false;

function showConnection(text) {
  if (revoked) return;
  connection.querySelector(".text").textContent = text;
  connection.hidden = !text;
}

function revoke(code) {
  showConnection(`${REVOKED[code]} This page no longer updates.`);
  revoked = true;
  return new Error(REVOKED[code]);
}

/** The server's JSON answer, also if it is an error. Anything else throws, with a message for the reviewer. */
export async function ask(url, body) {
  const headers = { "X-Requested-With": "fetch" };
  const options = { method: body ? "POST" : "GET", body, headers, cache: "no-store", signal: AbortSignal.timeout(60_000) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The console did not answer.");
  });
  if (response.status < 500 && response.headers.get("Content-Type") === "application/json") return response.json();
  if (response.redirected) throw revoke(4401);
  if (response.status === 404) throw revoke(4403);
  if (response.status === 403) throw new Error("Your sign-in or your rights have changed. Reload the page.");
  throw new Error(`The console answered with HTTP ${response.status}.`);
}

/** Call `refresh` after each change and each reconnection: one at a time, with a rest between, and again if it fails.
 * The function that this returns asks for one more. */
export function follow(path, { refresh, restMs, onMessage }) {
  let socket, retry;
  let [failures, wanted, busy, ready, heard] = [0, false, false, false, true];

  async function catchUp() {
    wanted = true;
    if (busy) return;
    busy = true;
    while (wanted && !revoked) {
      wanted = false;
      const startedAt = performance.now();
      let rest;
      try {
        await refresh();
        // The busier the server, the less often it is asked.
        rest = Math.min(Math.max(restMs, performance.now() - startedAt), LONGEST_RETRY_MS);
        if (ready) showConnection("");
      } catch (error) {
        if (ready) showConnection(`${error.message} Trying again…`);
        [wanted, rest] = [ready, 2000];
      }
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
    busy = false;
  }

  function connect() {
    if (revoked) return;
    heard = true;
    socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path}`);
    socket.onclose = ({ code }) => (REVOKED[code] ? revoke(code) : lost());
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      heard = true;
      if (message.type === "ready") [failures, ready] = [0, true];
      if (message.type === "ready" || message.type === "thread.updated") catchUp();
      onMessage(message);
    };
  }

  function lost() {
    socket.onclose = socket.onmessage = null;
    socket.close();
    ready = false;
    showConnection("The connection is lost, so this page may be out of date. Reconnecting…");
    onMessage({ type: "lost" });
    // A refused socket gives no reason, but a request does. It also keeps the page going where sockets are blocked.
    if (failures) catchUp();
    clearTimeout(retry);
    retry = setTimeout(connect, Math.min(500 * 2 ** failures++, LONGEST_RETRY_MS) * (0.5 + Math.random() / 2));
  }

  setInterval(() => {
    if (!heard) lost();
    else if (ready) socket.send("ping");
    heard = !heard;
  }, PING_MS);
  addEventListener("offline", lost);
  connect();
  return catchUp;
}

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}

/** Make the element match the fresh one, leaving alone what has not changed and what someone is typing. */
export function morph(element, fresh) {
  const isKept = (node, next) =>
    node.matches?.("[data-client], [data-dirty]") || (node.dataset?.revision && node.dataset.revision === next.dataset?.revision);
  Idiomorph.morph(element, fresh, {
    callbacks: {
      beforeNodeMorphed: (node, next) => !isKept(node, next),
      beforeAttributeUpdated: (name) => !OWN_ATTRIBUTES.has(name),
    },
  });
  showTimes();
  const { waiting, title } = element.dataset; // a thread's title changes when it is erased
  document.title = (waiting ? `(${waiting}) ` : "") + (title ?? bareTitle);
}

const bareTitle = document.querySelector("[data-waiting]")?.dataset.waiting ? document.title.replace(/^\S+ /, "") : document.title;
