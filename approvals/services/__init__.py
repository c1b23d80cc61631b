"""Every write, as a named transaction. Each service checks the rights of its actor itself."""
