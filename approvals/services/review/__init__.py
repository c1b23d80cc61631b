"""Deciding a batch: votes, their tally, the submit, deadlines and recoveries."""
