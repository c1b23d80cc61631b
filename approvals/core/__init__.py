"""The nouns that every package shares, with no Django and no I/O."""
