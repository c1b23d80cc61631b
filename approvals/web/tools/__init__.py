"""Describing an agent's tools."""
