"""Which browser origins may call the gateway."""
