"""Deciding: items, votes, rules, the tally, deadlines, notes, a person's no, and the submit.

Nothing here knows where a batch came from. A submit ends by handing the decisions to the batch's `sources.Source`.
"""
