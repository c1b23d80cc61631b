"""All of AG-UI: the batches that come from an agent's run, and their way back."""
