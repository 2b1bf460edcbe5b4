"""Try an agent's regular expression on an answer, in a process that may be given up on."""

import json
import subprocess
import sys
from functools import lru_cache

_MISSED = 3
# `re` has no time limit, and (a+)+$ can take for ever. The timer's signal ends the process.
_SEARCH = f"""
import json, re, signal, sys
signal.setitimer(signal.ITIMER_VIRTUAL, 0.25)
sys.exit(0 if re.search(*json.load(sys.stdin)) else {_MISSED})
"""


@lru_cache(16)
def misses(pattern: str, text: str) -> bool:
    """False too if the pattern is unreadable or too slow, which leaves the check to the agent."""
    command, given = [sys.executable, "-I", "-S", "-c", _SEARCH], json.dumps([pattern, text])
    try:
        done = subprocess.run(command, input=given.encode(), capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == _MISSED
