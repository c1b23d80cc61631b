"""Trying an agent before it goes live, with the services that reviewers use, on a database of its own."""
