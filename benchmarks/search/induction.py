"""Does the default search find instructions that say the right thing?

    python -m benchmarks.search.induction

Runs configs/antonyms.yaml on five seeds and scores each winner on 300 unseen Instruction
Induction antonyms, beside a human instruction. Then runs the same settings on three other tasks.
Whether a winner states the right operation is for the reader to judge: they are all printed.
Finished runs are kept in the output folder, so the command resumes.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import ape
from ape.core.seeds import derive_rng
from ape.data.reading import read_examples
from ape.suites.instruction_induction import load_task

CONFIGS = Path(__file__).parents[2] / "configs"
HUMAN = "Write the opposite of the given word."
SEEDS = {"antonyms": 5, "singular_to_plural": 3, "sum": 3, "translation_en-fr": 3}
EXAMPLES = 220
"""As many as the antonyms config reads."""


def search(task: str, seed: int, out: Path) -> ape.SearchResult:
    folder = out / f"{task}-{seed}"
    if (folder / "result.json").exists():
        return ape.SearchResult.load(folder)
    examples = None
    if task != "antonyms":
        examples = derive_rng(task).sample(load_task(task).train, EXAMPLES)
    return ape.search(examples, config=CONFIGS / "antonyms.yaml", seed=seed, out=folder)


def compare_on_unseen_antonyms(winners: list[ape.SearchResult], out: Path) -> None:
    shipped = read_examples(CONFIGS / "data/antonyms.jsonl").examples
    known = {word for example in shipped for word in (example.input, *example.answers)}
    unseen = [example for example in load_task("antonyms").train if example.input not in known]
    examples = derive_rng("unseen").sample(unseen, 300)
    prompts = [HUMAN, *(replace(result.best, demos=()) for result in winners)]
    prompts += [result.best for result in winners]
    rows = ape.evaluate(prompts, examples, model=winners[0].model, out=out / "unseen").rows
    scores = [row.score for row in rows]
    print(f"On 300 unseen antonyms: the human instruction {scores[0]:.3f}")
    for name, part in (("instruction alone", scores[1:6]), ("with its demos", scores[6:])):
        print(f"  winner, {name}: {fmean(part):.3f} ({', '.join(f'{s:.3f}' for s in part)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("ape-runs/induction-checks"))
    parser.add_argument("--task", action="append", choices=SEEDS)
    arguments = parser.parse_args()
    for task in arguments.task or SEEDS:
        winners = []
        for seed in range(SEEDS[task]):
            winners.append(result := search(task, seed, arguments.out))
            print(
                f"{task}, seed {seed}: {result.best.instruction!r} with {len(result.best.demos)} "
                f"demos; held out {result.test.score:.3f}; {result.seconds:.0f} s",
                flush=True,
            )
        if task == "antonyms":
            compare_on_unseen_antonyms(winners, arguments.out)


if __name__ == "__main__":
    main()
