"""The JSON Schemas that agents send with their interrupts."""
