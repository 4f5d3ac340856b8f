"""The dry run's estimate against the real bill, at gpt-6-luna's prices.

python -m benchmarks.api_estimate                       the scripted server
python -m benchmarks.api_estimate --gguf FILE [--set KEY=VALUE]...   llama.cpp
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import ape
from ape.config.loading import parse_assignments
from tests.backends.openai.llama_server import llama_server
from tests.backends.openai.searching import examples
from tests.backends.openai.server import Server

DATA = Path(__file__).parent.parent / "configs" / "data"


def compare(tasks, url, config):
    for name, data in tasks.items():
        settings = {"config": config, "model": "openai:gpt-6-luna", "model_options.base_url": url}
        expected = ape.estimate(data, **settings).usage
        with TemporaryDirectory() as folder:
            real = ape.search(data, cache=False, out=folder, **settings).usage
        print(
            f"{name}: ${expected.cost_usd:.4f} estimated, ${real.cost_usd:.4f} billed "
            f"({expected.cost_usd / real.cost_usd - 1:+.0%}); "
            f"calls {expected.calls} / {real.calls}; "
            f"input {expected.input_tokens} / {real.input_tokens}; "
            f"output {expected.output_tokens} / {real.output_tokens}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gguf", type=Path)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("data", nargs="*", type=Path, help="files of examples, with --gguf")
    args = parser.parse_args()
    config = parse_assignments(args.set)
    if args.gguf:
        with llama_server(args.gguf) as url:
            compare({path.name: path for path in args.data}, url, config)
    else:
        sizes = {"backwards": 100, "first letter": 300, "length": 1000}
        with Server() as server:
            compare({skill: examples(skill, n) for skill, n in sizes.items()}, server.url, config)


if __name__ == "__main__":
    main()
