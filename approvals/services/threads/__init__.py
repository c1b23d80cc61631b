"""A thread's lock, its turns, its stored conversation and its findings."""
