"""What is taken from a gateway client, and the one run that it gets back."""
