"""The hook that Copilot CLI runs before a tool call: copilot_hook.py SOCKET SECONDS.

It waits for the verdict of `copilot_filter.py`. If it fails, Copilot refuses the call.
"""

import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as gate:
        gate.settimeout(float(sys.argv[2]))
        gate.connect(sys.argv[1])
        gate.sendall(sys.stdin.buffer.read())
        gate.shutdown(socket.SHUT_WR)
        verdict = gate.makefile("rb").read()
    sys.stdout.buffer.write(verdict)
    sys.exit(0 if verdict else 1)
