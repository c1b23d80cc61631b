// A chip for each tool call, which says what the console knows of it, and the question for a call to confirm.
import { useAgent, useDefaultRenderTool, useInterrupt } from "@copilotkit/react-core/v2";
import { createContext, useContext, useEffect, useState } from "react";

const ENDINGS = {
  executed: "Done",
  failed: "Failed, and may have had effects",
  rejected: "Rejected",
  cancelled: "Cancelled",
  expired: "Nobody decided in time",
  not_run: "Did not run",
  unconfirmed: "May or may not have run",
};
const Known = createContext({});

export function Calls({ children }) {
  const { agent } = useAgent();
  const [known, setKnown] = useState({});
  useEffect(() => {
    const note = (name, value) => setKnown((before) => ({ ...before, [name]: value }));
    return agent.subscribe({
      onCustomEvent: ({ event }) => note(event.name, event.value),
      onRunStartedEvent: () => note("interrupts", []),
      onRunFinishedEvent: ({ interrupts }) => note("interrupts", interrupts),
    }).unsubscribe;
  }, [agent]);
  useDefaultRenderTool({ render: (call) => <Chip {...call} /> }, []);
  useInterrupt({ render: (asked) => <Confirmations key={asked.interrupt.id} {...asked} /> });
  return <Known value={known}>{children}</Known>;
}

function Chip({ toolCallId, name, parameters, result }) {
  const { "approval_console:calls": calls, "approval_console:review": review, interrupts } = useContext(Known);
  const call = calls?.findLast((each) => each.toolCallId === toolCallId);
  const isMine = interrupts?.some((each) => each.toolCallId === toolCallId);
  let status = ENDINGS[call?.status] ?? (call?.decision === "approve" ? "Approved, and waiting for the result" : "Working");
  if (call?.status === "waiting" && !call.decision && review?.since) {
    const since = new Date(review.since).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    status = isMine ? "Waiting for you to confirm" : `Waiting for approval since ${since}`;
  }
  return (
    <div className="chip" data-status={call?.status}>
      <code>{name} {JSON.stringify(parameters)}</code>
      <strong role="status">{status}</strong>
      {call?.status === "rejected" && call.reason && <p>Reason: {call.reason}</p>}
      {["executed", "failed"].includes(call?.status) && <p>{result}</p>}
    </div>
  );
}

// CopilotKit sends the answers once each interrupt has one.
function Confirmations({ interrupts, resolve }) {
  const [answered, setAnswered] = useState([]);
  function answer(id, approved) {
    setAnswered([...answered, id]);
    resolve({ approved }, id);
  }
  return interrupts.map(({ id, message }) => (
    <fieldset key={id} className="confirm" disabled={answered.includes(id)}>
      <legend>{message}</legend>
      <button onClick={() => answer(id, true)}>Confirm</button> <button onClick={() => answer(id, false)}>Decline</button>
    </fieldset>
  ));
}
