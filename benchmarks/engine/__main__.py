"""Measure each row that has no saved figures yet, then print the tables."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.engine.tables import EXECUTION, SIZES, tables

ROWS = [
    *(f"{side}/{size}" for size in SIZES for side in ("vllm", "ours", "ollama", "int8")),
    *(f"lm_eval/{task}" for task in EXECUTION),
    "rankings/1.7B",
]


def measure(row: str) -> dict:
    from benchmarks.engine import rows

    kind, subject = row.split("/")
    return getattr(rows, kind)(subject)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.engine", description=__doc__)
    parser.add_argument("--row", choices=ROWS, metavar="ROW", help="measure just this row, afresh")
    parser.add_argument("--print", action="store_true", help="measure nothing")
    parser.add_argument("--out", type=Path, default=Path("ape-runs/engine-benchmark"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    files = {row: arguments.out / f"{row.replace('/', '_')}.json" for row in ROWS}

    if arguments.row:
        files[arguments.row].write_text(json.dumps(measure(arguments.row)))
        return
    for row, file in files.items():
        if not (arguments.print or file.exists()):
            # A process a row: none inherits another's memory or compiled kernels.
            print(f"Measuring {row}", file=sys.stderr)
            command = [sys.executable, "-m", "benchmarks.engine", *sys.argv[1:], "--row", row]
            subprocess.run(command, check=True)
    print(tables({row: json.loads(f.read_text()) for row, f in files.items() if f.exists()}))


if __name__ == "__main__":
    main()
