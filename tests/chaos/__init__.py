"""`make chaos`: batches through two processes while things break, checked against what the agent really executed."""
