"""Deciding in Slack: a batch's message, keeping it true, and the clicks on it."""
