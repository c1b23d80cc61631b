"""Batches that a program asks for itself. Each is a request: one thread, with one batch and no run.

The program makes it (`asking.py`), and reads the decisions. It then takes a permit for each approved call, runs the
call, and sends a receipt (`permits.py`). What it leaves undone lapses (`ending.py`).
"""
