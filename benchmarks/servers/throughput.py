"""How much of a slow server's capacity a whole search keeps busy.

python -m benchmarks.servers.throughput [--latency 0.2] [--concurrency 64] [--rows 1000]
"""

import argparse
import multiprocessing
import time
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import ape
from tests.backends.remote.searching import examples
from tests.backends.remote.server import Server


def _serve(latency, port, pipe):
    with Server(latency=latency, port=port) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send(server.calls)


@contextmanager
def server_process(latency=0.0, port=0):
    """Yields the URL and a call counter of a server that does not share this interpreter."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(latency, port, theirs), daemon=True)
    process.start()

    def calls():
        ours.send(True)
        return ours.recv()

    try:
        yield ours.recv(), calls
    finally:
        process.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--candidates", type=int, nargs="*", default=[None, 200])
    args = parser.parse_args()
    with server_process(args.latency) as (url, calls):
        # Imports are no part of the measurement.
        ape.load_backend("openai:small", base_url=url).generate([ape.GenerateRequest("Hi")])
        search = ape.search
        for candidates in args.candidates:
            stages = []
            with TemporaryDirectory() as folder:
                before, started, cpu = calls(), time.perf_counter(), time.process_time()
                search(
                    examples(count=args.rows),
                    model="openai:gpt-6-luna",
                    model_options={"base_url": url, "concurrency": args.concurrency},
                    propose={"candidates": candidates} if candidates else {},
                    cache=False,  # The run's own store still takes every reply.
                    out=folder,
                    on_event=lambda e, to=stages: e.kind == "start" and to.append(e.total),
                )
                seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
            made = calls() - before
            waves = sum(-(-size // args.concurrency) for size in stages)
            print(
                f"{candidates or 'default'} candidates: {made:,} calls in {seconds:.1f} s, "
                f"{made * args.latency / (args.concurrency * seconds):.0%} busy; its stages allow "
                f"at most {sum(stages) / (waves * args.concurrency):.0%}; "
                f"{1000 * cpu / made:.2f} ms of CPU a call"
            )


if __name__ == "__main__":
    main()
