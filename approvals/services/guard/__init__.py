"""The console's side of the guard: a grant for each run, a permit for each approval, and the tool's receipt."""
