"""Print the figures of every bench_*.py, or of those named: `make bench ONLY="engine tui"`."""

import importlib
import sys
import tempfile
from pathlib import Path

known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark {', '.join(sorted(unknown))}. There are: {', '.join(known)}.")
for name in sys.argv[1:] or known:
    print(f"\n| {name} | Measured | Target |\n|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        for figure in importlib.import_module(f"benchmarks.bench_{name}").measure(Path(scratch)):
            print(figure.row(), flush=True)
