// These are the names of the custom events that the page reads.
export const CALLS = "approval_console:calls";
export const REVIEW = "approval_console:review";
export const OFFLINE = "chat:offline";

// These are codes of RUN_ERROR.
export const BLOCKED = "approval_console:blocked";
export const BUSY = "chat:busy";
export const NOT_SENT = "chat:not_sent";
