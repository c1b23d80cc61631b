// A real OpenID Connect provider. GET /ledger says that it is up, and POST /people sets who its people are.
// A person who is set to null is deleted. Each refresh token works once, and a second use revokes the whole grant.
// The client `console` may come back to any address that a test has put in POST /callbacks.

import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const people = {};
let provider, handle;

function configure(callbacks) {
  provider = new Provider(`http://127.0.0.1:${port}`, {
    clients: [
      {
        client_id: "console",
        client_secret: "$ecret: +/%",
        redirect_uris: callbacks,
        grant_types: ["authorization_code", "refresh_token"],
      },
    ],
    rotateRefreshToken: true,
    claims: { email: ["email", "email_verified"], profile: ["preferred_username", "given_name", "groups"] },
    features: { devInteractions: { enabled: false } }, // those pages load a font from the web
    pkce: { required: () => true },
    findAccount: (_, sub) => (people[sub] ? { accountId: sub, claims: () => ({ sub, ...people[sub] }) } : undefined),
  });
  handle = provider.callback();
}

async function interact(request, response) {
  const { prompt, session, params } = await provider.interactionDetails(request, response);
  if (prompt.name === "consent") {
    const grant = new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    return provider.interactionFinished(request, response, { consent: { grantId: await grant.save() } });
  }
  if (request.method === "GET") {
    const form = '<form method="post"><label>Who <input name="who"></label><button>Go on</button></form>';
    return response.setHeader("content-type", "text/html").end(form);
  }
  const who = new URLSearchParams(await text(request)).get("who");
  return provider.interactionFinished(request, response, who ? { login: { accountId: who } } : { error: "access_denied" });
}

createServer(async (request, response) => {
  if (request.url === "/people") Object.assign(people, await json(request));
  else if (request.url === "/callbacks") configure(await json(request));
  else if (request.url.startsWith("/interaction/")) return interact(request, response);
  else if (request.url !== "/ledger") return handle(request, response);
  response.end("[]");
}).listen(port, "127.0.0.1");
