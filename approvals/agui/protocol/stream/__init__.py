"""Reading what an agent sends: from bytes to events, and from events to the conversation's calls and messages."""
