// The lines above the message box: what the request waits for, what a message would do, and what has failed.
import { BUSY, NOT_SENT } from "./names.js";

// The console's own messages are written for whoever runs it, so the chat has other words for them.
const ERRORS = {
  "approval_console:undelivered": "The agent could not be reached, or did not take the request. Send a new message to try again.",
  "approval_console:cut": "The agent's reply broke off.",
  "approval_console:failed": "The agent could not finish its reply.",
  "approval_console:signed_out": "This chat has lost its access to the approval service.",
  [BUSY]: "Your message counts as a no, but the agent cannot take it until the earlier request is over.",
};
const EFFECTS_OF_A_MESSAGE = {
  withdraw: "Sending a message now withdraws whatever is waiting, or is asked for next.",
  note: "Sending a message now counts as a no. It withdraws nothing: a reviewer decides.",
};

export function Notices({ progress, outbox, hasStopFailed, sendAgain }) {
  const { review, isOffline, error } = progress;
  const hasUnsent = outbox.messages.length > 0;
  return (
    <div className="notices">
      <div role="status">
        {review?.questions.map(({ message }, position) => <Question key={position} message={message} />)}
        {review?.status === "blocked" && <p>The request is stuck, and a reviewer has to look at it.</p>}
        {review?.agentUnreachable && <p>The agent cannot be reached. Trying again.</p>}
        {isOffline && <p>The approval service cannot be reached. Trying again.</p>}
        {review && !hasUnsent && <p className="hint">{EFFECTS_OF_A_MESSAGE[review.onNo]}</p>}
        {review && hasUnsent && !outbox.hasFailed && <Delivery review={review} />}
      </div>
      {outbox.hasFailed && (
        <p role="alert">Your message has not got through. {review && "The request may still go ahead. "}Trying again.</p>
      )}
      {hasStopFailed && <p role="alert">Stop has not got through. The request may still go ahead. Press it again.</p>}
      {error && !hasUnsent && <Failure error={error} sendAgain={sendAgain} />}
    </div>
  );
}

function Question({ message }) {
  if (!message) return <p>The agent is waiting for a reviewer to answer a question.</p>;
  return <p>The agent is waiting for a reviewer to answer: <q>{message}</q></p>;
}

function Delivery({ review }) {
  if (!review.saidNo) return <p>Sending your message…</p>;
  return <p>Your message counts as a no. The agent gets it when this request is over.</p>;
}

function Failure({ error, sendAgain }) {
  return (
    <p role="alert">
      {error.code === NOT_SENT && "Your message has not got through. "}
      {ERRORS[error.code] ?? error.message}{" "}
      {[BUSY, NOT_SENT].includes(error.code) && <button onClick={sendAgain}>Send again</button>}
    </p>
  );
}
