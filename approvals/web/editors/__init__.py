"""Forms for JSON values: the answer to a question, and an edit of a call."""
