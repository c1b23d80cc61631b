"""The sample agents and data behind `approval-console demo`. Nothing here is reachable in `serve`."""
