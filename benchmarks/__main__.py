"""Print the figures of every bench_*.py, or of those named: `make bench ONLY="engine tui"`."""

import importlib
import sys
import tempfile
import time
import traceback
from pathlib import Path

FIRST = ("crowd", "search", "long", "hosts", "router", "cli", "engine", "tui", "peers")

found = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))
known, failed = list(dict.fromkeys([*FIRST, *found])), []
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark {', '.join(sorted(unknown))}. There are: {', '.join(found)}.")
for name in sys.argv[1:] or known:
    print(f"\n| {name} | Measured | Target |\n|---|---|---|", flush=True)
    began = time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
            module = importlib.import_module(f"benchmarks.bench_{name}")
            for figure in module.measure(Path(scratch)):
                print(figure.row(), flush=True)
    except Exception:  # the others are still worth having
        traceback.print_exc()
        failed.append(name)
    print(f"\n({name} took {time.monotonic() - began:.0f} s)", flush=True)
if failed:
    sys.exit(f"These did not run to their end: {', '.join(failed)}.")
