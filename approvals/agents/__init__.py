"""Registering agents, and checking their settings."""
