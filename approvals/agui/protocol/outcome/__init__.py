"""What a run came to: which calls ran, what the agent now asks for, and what people should be warned of."""
