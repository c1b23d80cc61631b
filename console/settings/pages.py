"""What pages may load."""
