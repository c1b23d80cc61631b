"""The rules, as pure Python: bytes and events in, values out. Nothing here touches Django or does I/O."""
