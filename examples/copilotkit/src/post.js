const PATIENCE_MS = 70_000; // This is a little more than the server waits for the console.

/** Post to this application's server. Return its JSON reply, or null if anything failed. */
export async function post(path, body) {
  try {
    const reply = await fetch(path, { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!reply.ok) return null;
    return await reply.json();
  } catch {
    return null;
  }
}
