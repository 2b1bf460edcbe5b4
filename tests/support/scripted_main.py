"""Start the scripted agent. A module is compiled once, and a script at each start."""

import sys

from scripted_agent import main

main(sys.argv[1:])
