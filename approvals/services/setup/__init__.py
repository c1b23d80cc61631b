"""What admins manage: agents, users, groups and tokens."""
