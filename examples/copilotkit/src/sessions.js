// A stand-in for your own sign-in. It believes any name, so never put it on a network.
import { randomUUID } from "node:crypto";

const sessions = new Map();

/** Returns the Set-Cookie header. */
export function signIn(name) {
  const key = randomUUID();
  sessions.set(key, { id: randomUUID(), name, threadId: randomUUID() });
  return `chat_session=${key}; HttpOnly; SameSite=Strict; Path=/`;
}

export const sessionOf = (cookies) => sessions.get(/chat_session=([\w-]+)/.exec(cookies ?? "")?.[1]);
