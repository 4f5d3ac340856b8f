"""A program of one call beside the built-in path, and its memory as the examples grow tenfold.

python -m benchmarks.programs.speed
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import ape
from ape.data.reading import read_examples
from benchmarks.markdown import table
from benchmarks.servers.throughput import server_process
from tests.backends.remote.searching import examples

ANTONYMS = Path(__file__).parents[2] / "configs" / "data" / "antonyms.jsonl"
BEGUN = {"layout": {"reply_start": "Output:"}, "call": {"stop": ["\n"]}}
REPEATS = 3


def once(llm, example):
    return llm("only", example.input)


def seconds(prompt: str, data: object, as_program: bool, **settings: object) -> float:
    given = {"prompts": {"only": prompt}, "program": once} if as_program else {"prompts": prompt}
    with TemporaryDirectory() as folder:
        started = time.perf_counter()
        ape.evaluate(examples=data, out=folder, cache=False, **given, **settings)
        return time.perf_counter() - started


def compare(name: str, prompt: str, data: object, **settings: object) -> tuple[str, ...]:
    """The best of some turns each. No two turns share a prompt, or an engine would remember it."""
    times = [
        [seconds(f"{2 * turn + side}. {prompt}", data, bool(side), **settings) for side in (0, 1)]
        for turn in range(REPEATS)
    ]
    built_in, program = map(min, zip(*times, strict=True))
    return name, f"{built_in:.2f} s", f"{program:.2f} s", f"{built_in / program:.0%}"


def peak(count: int, as_program: bool) -> str:
    took = seconds("Write it backwards.", examples(count=count), as_program, model="fake:")
    return f"{took:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB"


def alone(count: int, as_program: bool) -> str:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(peak, count, as_program).result()


def main() -> None:
    sizes = [(f"{n:,}", alone(n, False), alone(n, True)) for n in (2_000, 20_000)]
    print(table(["examples, fake model", "built in", "program"], sizes))
    with server_process(0.2) as (url, _):
        served = {"model": "openai:small", "model_options": {"base_url": url, "concurrency": 64}}
        rows = [
            compare("HTTP, 1,000 examples", "Write it backwards.", examples(count=1000), **served)
        ]
    local = ape.load_backend("hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    words = read_examples(ANTONYMS).examples
    rows.append(compare("local, 220 examples", "Give the opposite.", words, model=local, **BEGUN))
    print(table(["work", "built in", "program", "speed"], rows))


if __name__ == "__main__":
    main()
