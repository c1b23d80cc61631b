"""The edge at which the Responses API becomes AG-UI, so that nothing further in knows of it.

`bodies.py` turns a request into a Responses body, and `translation.py` turns the host's events into AG-UI's.
`credentials.py` keeps what a request held out of what is stored.
"""
