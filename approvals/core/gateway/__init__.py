"""The gateway's rules: what is taken from a client's request, and the one valid run that the client gets back."""
