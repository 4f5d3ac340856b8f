"""The time of a fully cached search, at two sizes.

python -m benchmarks.servers.cache [--cells 5000 50000] [--cache DIR --port N]

Filling the cache takes most of the time. The same --cache and --port reuse it.
"""

import argparse
import os
import time
from contextlib import chdir
from tempfile import TemporaryDirectory

import ape
from benchmarks.servers.throughput import server_process
from tests.backends.remote.searching import examples

CANDIDATES = 25


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[5000, 50000])
    parser.add_argument("--cache", type=os.path.abspath)
    parser.add_argument("--port", type=int, default=0)
    args = parser.parse_args()
    with (
        server_process(port=args.port) as (url, calls),
        TemporaryDirectory() as folder,
        chdir(folder),
    ):
        os.environ["APE_CACHE_DIR"] = args.cache or folder
        for cells in args.cells:
            rows = cells // CANDIDATES
            data = examples(count=3 * rows)
            settings = {
                "model": "openai:gpt-6-luna",
                "model_options": {"base_url": url},
                "propose": {"candidates": CANDIDATES + 3},  # Cleaning drops a few.
                "split": {"max_selection": rows},
                "race": {"first_examples": rows},  # One stage: every candidate on every example.
                "reflect": {"rounds": 0},
                "demos": {"max": 0},
            }
            ape.search(data, **settings)
            before, times = calls(), []
            for _ in range(3):
                started = time.perf_counter()
                result = ape.search(data, **settings)
                times.append(time.perf_counter() - started)
            print(
                f"{result.cached_calls:,} cached replies: {calls() - before} calls, best of three "
                f"{min(times):.2f} s, {1e6 * min(times) / result.cached_calls:.0f} µs a reply"
            )


if __name__ == "__main__":
    main()
