"""Whether faults and kills change what `ape search` finds, and what they cost.

python -m benchmarks.servers.resilience [--kills 20] [--seed 0] [--model SPEC]
"""

import argparse
import json
import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.backends.remote.searching import MODELS, outcome, start_search
from tests.backends.remote.server import STALL_SECONDS, Server, faulty

CONCURRENCY = 8
FLAGS = [
    *("--out", "run"),
    *("--set", f"model_options.concurrency={CONCURRENCY}"),
    *("--set", f"model_options.timeout={STALL_SECONDS / 2}"),
]


def finish(folder, server):
    printed, errors = start_search(folder, server, *FLAGS).communicate()
    if not printed:
        raise SystemExit(errors)
    return json.loads(printed)


def kill_after(seconds, folder, server):
    """Whether the search was still running, `seconds` after it had made its folder."""
    process = start_search(folder, server, *FLAGS)
    while process.poll() is None and not (folder / "run").exists():
        time.sleep(0.001)
    try:
        process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()
    return process.returncode != 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", choices=MODELS, default=MODELS[0])
    args = parser.parse_args()
    FLAGS.extend(("--model", args.model))
    rng = random.Random(args.seed)
    with TemporaryDirectory() as scratch, Server(latency=0.01) as server:
        root = Path(scratch)
        calm = finish(root / "calm", server)
        needed = server.calls

        server.script = faulty(0.3, args.seed)
        stormy = finish(root / "stormy", server)
        server.script = None
        print(
            f"30% faults: same result {outcome(stormy) == outcome(calm)}; "
            f"{server.calls - needed} calls against {needed}; {stormy['failed_calls']} given up"
        )

        same, moments, repaid, uncharged = 0, [], [], []
        for number in range(10 * args.kills):
            folder, before = root / str(number), server.calls
            if len(moments) == args.kills:
                break
            if kill_after(rng.uniform(0, calm["seconds"]), folder, server):
                moments.append(server.calls - before)
                resumed = finish(folder, server)
                same += outcome(resumed) == outcome(calm)
                repaid.append(server.calls - before - needed)
                uncharged.append(server.calls - before - resumed["usage"]["calls"])
        print(
            f"kill -9: {same} of {len(moments)} resumed to the same result; at most {max(repaid)} "
            f"calls paid twice, with {CONCURRENCY} in flight; {max(0, *uncharged)} missing from "
            f"the ledger; killed after calls {sorted(moments)}"
        )


if __name__ == "__main__":
    main()
