// Serves the page, and CopilotKit's runtime for whoever is signed in.
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { CopilotRuntime } from "@copilotkit/runtime/v2";
import { createCopilotNodeListener } from "@copilotkit/runtime/v2/node";
import { consoleAgent, runs } from "./console-agent.js";
import { sessionOf, signIn } from "./sessions.js";

const FILES = {
  "/": ["index.html", "text/html"],
  "/app.js": ["../build/app.js", "text/javascript"],
  "/app.css": ["../build/app.css", "text/css"],
};

for (const name of ["APPROVAL_GATEWAY", "APPROVAL_TOKEN"]) {
  if (!process.env[name]) throw new Error(`Set ${name}. README.md says how.`);
}

const userOf = (request) => sessionOf(request.headers.get("cookie"));
const copilot = createCopilotNodeListener({
  basePath: "/api/copilotkit",
  runtime: new CopilotRuntime({
    identifyUser: userOf,
    agents: ({ request }) => ({ default: consoleAgent(userOf(request).name) }),
    // By default, the runtime passes a browser's own headers on to the agent.
    forwardHeaders: { deny: ["authorization"], denyPrefixes: ["x-"] },
  }),
});

async function respond(request, response) {
  const session = sessionOf(request.headers.cookie);
  const path = request.url.split("?")[0];
  if (path in FILES) {
    const [file, type] = FILES[path];
    const content = await readFile(new URL(file, import.meta.url));
    return response.writeHead(200, { "Content-Type": `${type}; charset=utf-8` }).end(content);
  }
  if (path === "/session" && request.method === "POST") {
    const name = (await json(request)).name.trim();
    return name ? response.writeHead(204, { "Set-Cookie": signIn(name) }).end() : response.writeHead(400).end();
  }
  if (path === "/session") return response.end(JSON.stringify(session ?? null));
  if (!session) return response.writeHead(401).end();
  if (path === "/answer" && request.method === "POST") {
    const { interruptId, approved } = await json(request);
    const payload = approved === true ? { approved } : { approved: false, reason: "Declined in the chat" };
    const isTaken = await consoleAgent(session.name).answer(session.threadId, interruptId, payload);
    return report(response, session, isTaken);
  }
  if (path === "/say" && request.method === "POST") {
    const messages = (await json(request)).messages.map(({ id, content }) => ({ id, role: "user", content }));
    const run = runs.get(session.threadId);
    return report(response, session, !run || (await run.say(messages)));
  }
  if (path === "/stop" && request.method === "POST") {
    const run = runs.get(session.threadId);
    return report(response, session, !run || (await run.stop()));
  }
  return copilot(request, response);
}

/** Tell the page that the console did not hear it, or else whether a run is under way. */
function report(response, session, isHeard) {
  if (!isHeard) return response.writeHead(502).end();
  return response.end(JSON.stringify({ isRunning: runs.has(session.threadId) }));
}

const port = process.env.PORT ?? 3000;
createServer((request, response) => respond(request, response).catch((error) => (console.error(error), response.destroy())))
  .listen(port, "127.0.0.1", () => console.log(`\nThe chat is at http://127.0.0.1:${port}/`));
