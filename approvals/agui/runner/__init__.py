"""The only code that talks to agents: it claims runs, sends them, and has their replies recorded."""
