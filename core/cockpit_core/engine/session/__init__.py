"""A session's logic, with no I/O and no waiting: an input goes in, events and effects come out.

Each field is written by one file. `session.py` joins the parts, which do not know of it.
"""
