"""What is shown of a thread: its secrets, their masks, and the text and digests by which it is found."""
