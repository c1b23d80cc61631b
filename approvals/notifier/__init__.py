def start() -> None:
    """Call on the server's event loop."""
