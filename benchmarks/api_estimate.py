"""The dry run's estimate against the real spend, with tokens priced as gpt-6-luna's.

python -m benchmarks.api_estimate [RUN]...

Each RUN is the folder of a finished `ape search DATA` on any model, made in one go with
--no-cache. With none, it runs three searches against the scripted server.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import ape
from tests.backends.openai.searching import examples
from tests.backends.openai.server import Server

MODEL = "openai:gpt-6-luna"


def dollars(usage):
    return (0.1 * usage.input_tokens + 0.5 * usage.output_tokens) / 1e6


def compare(name, expected, result):
    real = result.usage
    print(
        f"{name}: ${dollars(expected):.4f} estimated, ${dollars(real):.4f} spent "
        f"({dollars(expected) / dollars(real) - 1:+.0%}); calls {expected.calls} / {real.calls} "
        f"and {result.cached_calls} cached; tokens {expected.tokens} / {real.tokens}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path)
    runs = parser.parse_args().runs
    for folder in runs:
        config = json.loads((folder / "config.json").read_bytes())
        compare(folder.name, ape.estimate(config=config).usage, ape.SearchResult.load(folder))
    if runs:
        return
    with Server() as server:
        settings = {"model": MODEL, "model_options": {"base_url": server.url}, "cache": False}
        for skill, rows in {"backwards": 100, "first letter": 300, "length": 1000}.items():
            data = examples(skill, rows)
            with TemporaryDirectory() as out:
                result = ape.search(data, out=out, **settings)
            compare(skill, ape.estimate(data, **settings).usage, result)


if __name__ == "__main__":
    main()
