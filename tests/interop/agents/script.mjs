// What the Node agents share. It has the same script, side effect and routes as script.py.
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, Server } from "node:http";

const [port, recipes] = process.argv.slice(2);
const observed = { "/ledger": [], "/prompt": "" };

export function execute(target) {
  observed["/ledger"].push(target);
  if (target === "boom") throw new Error("boom exploded");
  return `deployed ${target}`;
}

/** The text of a prompt's last message, if the user wrote that. */
export function lastWords(prompt) {
  const { role, content } = prompt.at(-1);
  if (role !== "user") return "";
  return typeof content === "string" ? content : content.map((part) => part.text ?? part.content ?? "").join(" ");
}

/** The calls that a closing user message asks for. */
export function plan(prompt) {
  observed["/prompt"] = JSON.stringify(prompt);
  const text = lastWords(prompt);
  const quoted = [...text.matchAll(/"target":\s*"([^"]+)"/g)].map((match) => match[1]);
  return (text.startsWith("deploy ") ? text.split(/\s+/).slice(1) : quoted).map((word) => ({
    id: `call_${randomUUID().slice(0, 8)}`,
    name: word.startsWith("?") ? "lookup" : "deploy",
    input: JSON.stringify(word.startsWith("?") ? { key: word.slice(1) } : { target: word }),
  }));
}

/** The server that the code under this heading builds, when the reader's own module holds the scripted model. */
export async function recipe(heading, model) {
  const code = readFileSync(recipes, "utf8").split(`## ${heading}\n`)[1].split("```js\n")[1].split("```")[0];
  globalThis.myproject = { model, ship: execute };
  writeFileSync(new URL("myproject.mjs", import.meta.url), "export const { model, ship } = globalThis.myproject;");
  writeFileSync(new URL(`recipe-${port}.mjs`, import.meta.url), code);
  // It would listen on a fixed port, so its server is taken at that call.
  const { listen } = Server.prototype;
  let server;
  Server.prototype.listen = function () {
    server = this;
  };
  await import(`./recipe-${port}.mjs`);
  Server.prototype.listen = listen;
  return server;
}

/** Each route takes the request's body and the response to write to. */
export function serve(routes, recipeServer) {
  createServer(async (request, response) => {
    if (request.url in observed) return response.end(JSON.stringify(observed[request.url]));
    if (request.url === "/recipe/") return recipeServer.emit("request", request, response);
    response.writeHead(200, { "content-type": "text/event-stream" });
    await routes[request.url](JSON.parse(Buffer.concat(await request.toArray())), response);
  }).listen(Number(port), "127.0.0.1");
}
