"""An agent's rules: what they may say, and what they make of a call."""
