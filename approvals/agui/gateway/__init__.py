"""The AG-UI endpoint that a chat application talks to."""
