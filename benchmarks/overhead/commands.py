"""The time and peak memory of every command and its Python twin, on the fake model.

python -m benchmarks.overhead.commands [--rows 100 10000 100000] [--only search eval ...]

Each figure is one fresh process with an empty cache. A command's time includes starting Python
and importing; its twin's is the call alone. `report` and `export` read the run of `search --test`.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PROMPT = "Write it backwards."
CASES = {
    "init": ("init --out new-cli", "ape.init('new-python')"),
    "search": ("search a.csv --model fake:", "ape.search('a.csv', model='fake:')"),
    "search --test": (
        "search train.csv --test a.csv --set split.max_test={rows} --model fake: --out run",
        "ape.search('train.csv', test='a.csv', split=dict(max_test={rows}), model='fake:')",
    ),
    "report": ("report run", "ape.write_report('run')"),
    "export": ("export run", "ape.write_exports('run', 'exports')"),
    "eval": (
        f"eval a.csv --model fake: --prompt '{PROMPT}'",
        f"ape.evaluate('{PROMPT}', 'a.csv', model='fake:')",
    ),
    "probe": (
        "probe --prompt Pick. --answers 1..30 --samples {rows} --model fake:",
        "ape.probe('Pick.', '1..30', samples={rows}, model='fake:')",
    ),
    "bench": (
        "bench cot --task multiarith --model fake:",
        "ape.bench('cot', tasks=['multiarith'], model='fake:')",
    ),
    "cache": ("cache", None),
    **{
        f"dry run, {suffix}": (
            f"search a.{suffix} --model fake: --dry-run",
            f"ape.estimate('a.{suffix}', model='fake:')",
        )
        for suffix in ("csv", "json", "jsonl", "xlsx", "parquet")
    },
}
TWIN = """import time, ape
{function}
started = time.perf_counter()
{call}
print(time.perf_counter() - started)"""


def write_inputs(folder, rows):
    import pandas

    words = [f"{n * 7919:x} is a row of text" for n in range(rows + 200)]
    frame = pandas.DataFrame({"input": words, "output": [word[::-1] for word in words]})
    frame[:200].to_csv(folder / "train.csv", index=False)
    frame = frame[200:]
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_json(folder / "a.json", orient="records")
    frame.to_json(folder / "a.jsonl", orient="records", lines=True)
    frame.to_excel(folder / "a.xlsx", index=False)
    frame.to_parquet(folder / "a.parquet", index=False)
    # The suite sets 100 questions aside for its search.
    sums = [{"sQuestion": f"Add {n} and 1.", "lSolutions": [n + 1]} for n in range(rows + 100)]
    (folder / "cot/MultiArith").mkdir(parents=True)
    (folder / "cot/MultiArith/MultiArith.json").write_text(json.dumps(sums))


def measure(arguments, folder, cache):
    """Seconds, peak MiB and stdout of one process."""
    env = os.environ | {"APE_CACHE_DIR": str(folder / cache), "APE_DATA_DIR": str(folder)}
    with (folder / "out").open("w+") as out, (folder / "err").open("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=folder, env=env, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        sys.exit(f"{arguments} failed: {(folder / 'err').read_text()}")
    return seconds, usage.ru_maxrss / 1024, (folder / "out").read_text()


def measure_case(name, rows, folder):
    command, call = CASES[name]
    arguments = [Path(sys.executable).with_name("ape"), *shlex.split(command.format(rows=rows))]
    seconds, memory, _ = measure(arguments, folder, "eval" if name == "cache" else name)
    figures = f"{seconds:.2f} s, {memory:.0f} MiB | "
    if call is None:
        return figures + "no twin"
    script = TWIN.format(function=call.partition("(")[0], call=call.format(rows=rows))
    _, memory, printed = measure([sys.executable, "-c", script], folder, f"{name} twin")
    return figures + f"{float(printed):.2f} s, {memory:.0f} MiB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 10_000, 100_000])
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--write-inputs", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write_inputs:
        return write_inputs(args.write_inputs, args.rows[0])
    print("| job | rows | command | Python |\n|---|---|---|---|")
    for rows in args.rows:
        with TemporaryDirectory() as folder:
            # In a process of its own: a child's peak memory starts from its parent's.
            writer = [sys.executable, __file__, "--rows", str(rows), "--write-inputs", folder]
            subprocess.run(writer, check=True)
            for name in args.only:
                print(
                    f"| {name} | {rows:,} | {measure_case(name, rows, Path(folder))} |", flush=True
                )
    return None


if __name__ == "__main__":
    main()
