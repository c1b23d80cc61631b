"""Pruning old data, and making a restored backup safe."""
