"""Telling sockets and held clients that a thread has changed, after the commit."""
