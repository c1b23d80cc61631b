"""What the console sends to an agent: the history, a resume, or the recovery of a stalled batch."""
