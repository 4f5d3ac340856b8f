"""Measure each row that has no saved figures yet, then print the tables."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.engine.tables import GENERATIONS, GRID_WORKLOADS, SIZES, tables

ROWS = [
    *(f"{k}/{w}/{s}" for k in ("scoring", "execution") for s in SIZES for w in GRID_WORKLOADS),
    "scoring/zero-shot/1.7B",
    *(f"generation/{w}/{s}" for s in SIZES for w in GENERATIONS),
    *(f"llama_cpp/{w}" for w in GENERATIONS),
    "whole_search",
    "memory",
    "precision",
    "start_up",
]


def measure(row: str, arguments: argparse.Namespace) -> dict:
    from benchmarks.engine import rows

    kind, *values = row.split("/")
    if values:
        values.append(arguments.repeats)
    if kind == "llama_cpp":
        values += [arguments.llama_server, arguments.gguf]
    return getattr(rows, kind)(*values)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.engine", description=__doc__)
    parser.add_argument("--row", choices=ROWS, metavar="ROW", help="measure just this row, afresh")
    parser.add_argument("--print", action="store_true", help="measure nothing")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("ape-runs/engine-benchmark"))
    parser.add_argument("--llama-server", default="llama-server", help="llama.cpp's program")
    parser.add_argument("--gguf", help="the 135M model in float32; without it, no llama.cpp rows")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    files = {row: arguments.out / f"{row.replace('/', '_')}.json" for row in ROWS}

    if arguments.row:
        figures = json.dumps(measure(arguments.row, arguments))
        files[arguments.row].write_text(figures)
        print(arguments.row, figures, file=sys.stderr)
        return
    for row, file in files.items():
        if not (arguments.print or file.exists() or ("llama" in row and not arguments.gguf)):
            # A process a row: none inherits another's memory or compiled kernels.
            command = [sys.executable, "-m", "benchmarks.engine", *sys.argv[1:], "--row", row]
            subprocess.run(command, check=True)
    print(tables({row: json.loads(f.read_text()) for row, f in files.items() if f.exists()}))


if __name__ == "__main__":
    main()
