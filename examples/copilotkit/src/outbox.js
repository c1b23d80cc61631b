// The messages that the person has sent, until a run has them. They outlast a reload.
//
// CopilotKit would keep a message out of sight until the run ends, so "never mind" would come too late.
// Here each message goes to the server at once. If a run is under way, the server passes it on as a no.
import { useCopilotKit } from "@copilotkit/react-core/v2";
import { useEffect, useEffectEvent, useState } from "react";
import { post } from "./post.js";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function without(messages, others) {
  const ids = new Set(others.map(({ id }) => id));
  return messages.filter(({ id }) => !ids.has(id));
}

export function useOutbox({ agent, threadId, isConnecting }) {
  const { copilotkit } = useCopilotKit();
  const key = `outbox:${threadId}`;
  const [messages, setMessages] = useState(() => JSON.parse(sessionStorage.getItem(key)) ?? []);
  const [hasFailed, setFailed] = useState(false);
  useEffect(() => sessionStorage.setItem(key, JSON.stringify(messages)), [key, messages]);

  useEffect(() => {
    const remove = (taken) => setMessages((before) => without(before, taken));
    const subscription = agent.subscribe({
      onRunStartedEvent: ({ input }) => remove(input.messages),
      onMessagesSnapshotEvent: ({ event }) => remove(event.messages),
    });
    return subscription.unsubscribe;
  }, [agent]);

  const isListening = useEffectEvent(() => isConnecting || agent.isRunning);
  const offer = useEffectEvent(() => post("/say", { messages }));
  const startRun = useEffectEvent(() => {
    agent.addMessages(without(messages, agent.messages));
    copilotkit.runAgent({ agent });
  });
  // Another tab has begun the run, or this one has lost its connection. The server sends everything again.
  const joinRun = useEffectEvent(() => {
    agent.setMessages([]);
    copilotkit.connectAgent({ agent });
  });

  const newestId = messages.at(-1)?.id;
  useEffect(() => {
    let isCurrent = true;
    async function deliver() {
      while (isCurrent) {
        const reply = await offer();
        if (!isCurrent) return;
        setFailed(!reply);
        if (reply && !isListening()) {
          if (reply.isRunning) joinRun();
          else startRun();
        }
        await pause(1000);
        // The run has the messages now. They are offered again only if it ends without them.
        while (isCurrent && reply?.isRunning && isListening()) await pause(200);
      }
    }
    setFailed(false);
    if (newestId) deliver();
    return () => {
      isCurrent = false;
    };
  }, [newestId]);

  return { messages, hasFailed, send: (message) => setMessages((before) => [...before, message]) };
}
