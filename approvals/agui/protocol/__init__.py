"""AG-UI itself, with no Django and no I/O."""
