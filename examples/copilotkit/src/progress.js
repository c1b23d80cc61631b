// What the run's events say about the request: its calls, its review, and what has gone wrong.
import { createContext, useEffect, useState } from "react";
import { BLOCKED, CALLS, OFFLINE, REVIEW } from "./names.js";

export const Progress = createContext(null);

export function useProgress(agent) {
  const [progress, setProgress] = useState({ calls: [], review: null, isOffline: false, error: null });
  useEffect(() => {
    const update = (changes) => setProgress((before) => ({ ...before, ...changes }));
    const subscription = agent.subscribe({
      onRunStartedEvent: () => update({ error: null }),
      onRunFinishedEvent: () => update({ review: null, isOffline: false }),
      onRunFailed: () => update({ error: { message: "The connection was lost. Reload the page to see what has happened." } }),
      onRunErrorEvent({ event }) {
        // A stall is not over, so its review stays and explains it.
        if (event.code !== BLOCKED) update({ review: null, isOffline: false, error: event });
      },
      onCustomEvent({ event }) {
        if (event.name === CALLS) update({ calls: event.value });
        if (event.name === REVIEW) update({ review: event.value });
        if (event.name === OFFLINE) update({ isOffline: event.value });
      },
    });
    return subscription.unsubscribe;
  }, [agent]);
  return progress;
}
