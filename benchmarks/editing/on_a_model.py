"""Searches by edits on SmolLM3-3B: the house-rules sample, and two public tasks.

    python -m benchmarks.editing.on_a_model sample
    APE_DATA_DIR=... python -m benchmarks.editing.on_a_model cuad_post_termination clinc150

Every prompt, the rivals included, has the same begun reply, stop and token limit.
"""

import argparse
import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import ape
from ape.core.events import Event
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.core.statistics import paired_interval
from ape.data.reading import read_examples
from ape.report.terminal import print_findings

SAMPLE = Path(__file__).parents[2] / "configs" / "bike_shop.yaml"
SETTINGS = {
    "model": "hf:HuggingFaceTB/SmolLM3-3B",
    "layout": {"reply_start": "Output:"},
    "call": {"stop": ["\n"], "max_tokens": 12},
}
SEEDS = 3


def show(event: Event) -> None:
    if event.metrics:
        print(time.strftime("%X"), event.text, dict(event.metrics), file=sys.stderr)


def sample() -> None:
    for seed in range(SEEDS):
        result = ape.search(config=SAMPLE, seed=seed, on_event=show)
        lines = iter(result.source.after.splitlines())
        is_whole = all(line in lines for line in result.source.before.splitlines())
        print(f"\n## Seed {seed}: every original line is {'kept' if is_whole else 'NOT kept'}")
        print_findings(result, result.folder)


def against_random_demos(task: str, nearest: int) -> None:
    folder = Path(os.environ["APE_DATA_DIR"], "tasks", task)
    train, test = folder / "train.jsonl", folder / "test.jsonl"
    result = ape.search(
        train,
        test=test,
        prompt_file=folder / "prompt.txt",
        split={"max_test": 500},
        reflect={"rounds": 1},
        demos={"nearest": nearest},
        on_event=show,
        **SETTINGS,
    )
    print(f"\n## {task}")
    print_findings(result, result.folder)
    held_out, own = [outcome.example for outcome in result.outcomes], result.baseline
    static = (result.static or result.best).as_prompt()
    pool = list(read_examples(train).examples)
    demos = tuple(derive_rng(task, 0).sample(pool, 8))

    def scores(prompt: Prompt) -> list[float]:
        return list(ape.evaluate(prompt, held_out, metric="choice", **SETTINGS).rows[0].scores)

    ours = scores(static) if result.static else [outcome.score for outcome in result.outcomes]
    for form in ("inline", "turns"):
        layout = replace(own.layout, demo_form=form)
        theirs = scores(replace(own, demos=demos, layout=layout))
        gain, low, high = paired_interval(ours, theirs)
        print(
            f"Static winner {fmean(ours):.3f}; eight random demos, {form}, {fmean(theirs):.3f}: "
            f"{gain:+.3f} ({low:+.3f} to {high:+.3f})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--nearest", type=int, default=0)
    given = parser.parse_args()
    for task in given.tasks:
        sample() if task == "sample" else against_random_demos(task, given.nearest)


if __name__ == "__main__":
    main()
