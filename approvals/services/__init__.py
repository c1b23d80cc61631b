"""Every write, as a named transaction. The pages, REST, the gateway, Django admin and the runner all call these.

A function with keyword-only arguments and an `actor` is called by entry points, and checks that actor's rights itself.
The others are steps of those, and expect their caller to hold the thread's lock.
"""
