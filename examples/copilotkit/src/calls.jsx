// A chip for each tool call, which says what the console knows of it, and the question for a call to confirm.
import { useAgent, useCopilotKit, useDefaultRenderTool } from "@copilotkit/react-core/v2";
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

const isUndecided = (call) => call?.status === "waiting" && !call.decision;

export function Calls({ children }) {
  const { agent } = useAgent();
  const { copilotkit } = useCopilotKit();
  const [known, setKnown] = useState({});
  useEffect(() => {
    const onCustomEvent = ({ event }) => setKnown((before) => ({ ...before, [event.name]: event.value }));
    return agent.subscribe({ onCustomEvent }).unsubscribe;
  }, [agent]);
  useDefaultRenderTool({ render: (call) => <Chip {...call} /> }, []);

  // CopilotKit keeps a message until the run ends, so "never mind" would come too late. Sending one says no first.
  function stopIfSending({ type, key, shiftKey, target, currentTarget }) {
    const sends = type === "click" ? target.closest("[data-testid=copilot-send-button]") : key === "Enter" && !shiftKey && target.matches("textarea");
    const hasText = currentTarget.querySelector("textarea")?.value.trim();
    if (sends && hasText && agent.isRunning && known["approval_console:calls"]?.some(isUndecided)) copilotkit.stopAgent({ agent });
  }
  return <Known value={known}><main onKeyDownCapture={stopIfSending} onClickCapture={stopIfSending}>{children}</main></Known>;
}

function statusOf(call, review, own) {
  if (!isUndecided(call) || !review?.since) {
    return ENDINGS[call?.status] ?? (call?.decision === "approve" ? "Approved, and waiting for the result" : "Working");
  }
  if (own?.answer && own.answer !== "approve") return "You declined this";
  if (review.saidNo) return "You asked to stop. The reviewers have been told, and this may still run";
  if (own) return own.answer ? "You confirmed this. It runs once a reviewer has decided the rest" : "Waiting for you to confirm";
  return `Waiting for approval since ${new Date(review.since).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`;
}

function Chip({ toolCallId, name, parameters, result }) {
  const { "approval_console:calls": calls, "approval_console:review": review } = useContext(Known);
  const [call, own] = [calls, review?.confirm].map((list) => list?.findLast((each) => each.toolCallId === toolCallId));
  return (
    <div className="chip" role="group" aria-label={name} data-status={call?.status}>
      <code>{name} {JSON.stringify(parameters, null, 1)}</code>
      <strong role="status">{statusOf(call, review, own)}</strong>
      {call?.status === "rejected" && call.reason && <p>Reason: {call.reason}</p>}
      {["executed", "failed"].includes(call?.status) && <p>{result}</p>}
      {isUndecided(call) && own && !own.answer && <Confirmation {...own} />}
    </div>
  );
}

// Not `useInterrupt`: that ends the run, so no tab would hear that another had answered, or a reviewer had rejected.
function Confirmation({ interruptId, message }) {
  const [hasFailed, setFailed] = useState(false);
  async function answer(approved) {
    const reply = await fetch("/answer", { method: "POST", body: JSON.stringify({ interruptId, approved }) }).catch(() => null);
    setFailed(!reply?.ok);
  }
  return (
    <div>
      <p>{message}</p>
      <button onClick={() => answer(true)}>Confirm</button> <button onClick={() => answer(false)}>Decline</button>
      {hasFailed && <p role="alert">Your answer did not get through. Try again.</p>}
    </div>
  );
}
