// A chip for each tool call, which says what the console knows of it, and the question for a call to confirm.
import { useContext, useState } from "react";
import { post } from "./post.js";
import { Progress } from "./progress.js";

const ENDINGS = {
  executed: "Done",
  failed: "Failed, and may have had effects",
  rejected: "Rejected",
  cancelled: "Cancelled",
  expired: "Nobody decided in time",
  not_run: "Did not run",
  unconfirmed: "May or may not have run",
};
const DECIDERS = {
  approve: { reviewer: "A reviewer approved this.", rule: "This was approved automatically.", requester: "You confirmed this." },
  reject: { reviewer: "A reviewer rejected this.", rule: "This was rejected automatically.", requester: "You declined this." },
  cancel: { reviewer: "A reviewer cancelled this.", rule: "This was cancelled automatically.", requester: "You withdrew this." },
  respond: { reviewer: "A reviewer answered this." },
};

const entryFor = (toolCallId, list) => list?.findLast((each) => each.toolCallId === toolCallId);
const isUndecided = (call) => call?.status === "waiting" && !call.decision;

function statusOf(call, review, own) {
  if (call?.status in ENDINGS) return ENDINGS[call.status];
  if (call?.decision === "approve" && review?.status === "blocked") return "Approved, but stuck";
  if (call?.decision === "approve") return "Approved, and waiting for the result";
  if (!isUndecided(call) || review?.status !== "waiting") return "Working";

  if (own?.answer && own.answer !== "approve") return "You declined this";
  if (review.saidNo) return "The reviewers have been asked to stop. This may still run";
  if (own?.answer) return "You confirmed this. It runs once the rest is decided";
  if (own) return "Waiting for you to confirm";
  if (entryFor(call.toolCallId, review.questions)) return "Waiting for an answer";
  const since = new Date(review.since).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return `Waiting for approval since ${since}`;
}

export function Chip({ toolCallId, name, parameters, result }) {
  const { calls, review } = useContext(Progress);
  const call = entryFor(toolCallId, calls);
  const own = entryFor(toolCallId, review?.confirm);
  const decider = DECIDERS[call?.decision]?.[call.decidedBy];
  const hasReason = ["rejected", "cancelled"].includes(call?.status) && call.reason && call.decidedBy !== "requester";
  return (
    <div className="chip" role="group" aria-label={name} data-status={call?.status}>
      <code>{name} {JSON.stringify(call?.editedArguments ?? parameters, null, 1)}</code>
      <strong role="status">{statusOf(call, review, own)}</strong>
      {decider && <p>{decider}</p>}
      {call?.editedArguments && <p>They changed the details first, to those shown here.</p>}
      {hasReason && <p>Reason: {call.reason}</p>}
      {["executed", "failed"].includes(call?.status) && <p>{result}</p>}
      {isUndecided(call) && own && !own.answer && <Confirmation {...own} />}
    </div>
  );
}

// `useInterrupt` would end the run, so no tab would hear that another had answered, or that a reviewer had rejected.
function Confirmation({ interruptId, message }) {
  const [hasFailed, setFailed] = useState(false);
  async function answer(approved) {
    const reply = await post("/answer", { interruptId, approved });
    setFailed(!reply);
  }
  return (
    <div>
      <p>{message}</p>
      <button onClick={() => answer(true)}>Confirm</button> <button onClick={() => answer(false)}>Decline</button>
      {hasFailed && <p role="alert">Your answer did not get through. Try again.</p>}
    </div>
  );
}
