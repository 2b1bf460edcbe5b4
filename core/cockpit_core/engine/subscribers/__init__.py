"""Features that hear sessions' events and act on them. Nothing but `engine.py` names one."""
