"""Run the benchmark: `python tests/benchmarks/run.py [part ...]`. It prints Markdown tables."""

import importlib
import sys
from pathlib import Path

PARTS = "engine sweeps sizes decisions hierarchies cubature inputs imprecise features"

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1]))
    for part in sys.argv[1:] or PARTS.split():
        importlib.import_module(part).main()
