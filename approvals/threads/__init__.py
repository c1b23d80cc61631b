"""A thread's row: starting one, its lock, and hearing of its changes."""
