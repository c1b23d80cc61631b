"""What is known of a call: its status, its permit and receipt, and the warnings about it.

Nothing here knows how a call was asked for, or how its decision is delivered.
"""
