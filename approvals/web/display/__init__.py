"""Showing what an agent sent, exactly and as text."""
