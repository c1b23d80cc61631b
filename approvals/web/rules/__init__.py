"""An agent's rules, in words for anyone and as a form for admins."""
