"""The dry run's range against the real spend.

    python -m benchmarks.servers.estimate [RUN]...

Each RUN is the folder of a finished `ape search DATA` on any model, made in one go with
--no-cache, from the working folder that it was made in. With none, it searches the sample tasks
against the scripted server.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import ape
from benchmarks.markdown import table
from tests.backends.remote.searching import examples
from tests.backends.remote.server import Server

SAMPLES = Path(__file__).parents[2] / "configs" / "data"
LONG_PROMPT = "Read all of the ticket before you decide on it. " * 100


def compare(name, expected, result):
    row = [name]
    for unit in ("calls", "tokens"):
        low, likely, high = (
            getattr(u, unit) for u in (expected.low, expected.usage, expected.high)
        )
        real = getattr(result.usage, unit)
        row += [
            f"{low:,} to {high:,} ({likely:,})",
            f"{real:,}{'' if low <= real <= high else ' (outside)'}",
        ]
    return row


def on_the_scripted_server():
    tasks = {path.name: (path, {}) for path in sorted(SAMPLES.glob("*.[cj]s*"))}
    tasks["tickets.csv, a 1,000-word prompt"] = (SAMPLES / "tickets.csv", {"prompt": LONG_PROMPT})
    tasks["reversing 1,000 words"] = (examples(count=1000), {})
    with Server() as server:
        shared = {"model": "openai:gpt-6-luna", "model_options": {"base_url": server.url}}
        for name, (data, settings) in tasks.items():
            with TemporaryDirectory() as out:
                result = ape.search(data, out=out, cache=False, **shared, **settings)
            yield compare(name, ape.estimate(data, **shared, **settings), result)


def from_folders(folders):
    for folder in folders:
        config = json.loads((folder / "config.json").read_bytes())
        yield compare(folder.name, ape.estimate(config=config), ape.SearchResult.load(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path)
    runs = parser.parse_args().runs
    rows = list(from_folders(runs) if runs else on_the_scripted_server())
    print(table(["task", "calls: range (likely)", "made", "tokens: range (likely)", "spent"], rows))


if __name__ == "__main__":
    main()
