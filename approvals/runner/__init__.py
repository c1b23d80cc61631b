"""The only code that talks to agents: it claims runs, streams them and has them recorded."""
