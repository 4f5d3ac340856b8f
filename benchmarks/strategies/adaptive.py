"""What adaptive compute saves on MultiArith, against votes read from the same pool of samples.

`python -m benchmarks.strategies.adaptive --questions 20`. Samples are cached, so a run resumes.
"""

import argparse
import random
import tempfile
from statistics import fmean

import ape
from ape.core.examples import Example
from ape.programs.strategies.adaptive import AdaptiveRule
from ape.programs.strategies.options import StrategyOptions
from ape.programs.strategies.votes import leaders
from ape.report.eval_view import print_evaluation
from ape.results.evaluation import Evaluation
from ape.suites.arithmetic import load_task

POOL = 25
BUDGETS = (6.25, 12.5, 25)
SHUFFLES = 200
QUESTIONS_AT_ONCE = 4
"""So few that their chains are still in the engine's memory when the answers are extracted."""
REASONING = {"answer_trigger": "\nTherefore, the answer (arabic numerals) is"}
REASONING |= {"reasoning_tokens": 160}


def run(model: ape.Backend, questions: list[Example], strategies: list[dict]) -> Evaluation:
    with tempfile.TemporaryDirectory() as folder:
        return ape.evaluate(
            "",
            questions,
            model=model,
            metric="number",
            layout={"template": "{input}", "reply_start": ""},
            call={"max_tokens": 6, "stop": []},
            strategies=[strategy | REASONING for strategy in strategies],
            noise_floor=False,
            out=folder,
        )


def vote_score(ballots: list[str], gold: str) -> float:
    return fmean(ballots[at] == gold for at in leaders(ballots))


def replay(pools: list[list[str]], golds: list[str], budget: float) -> tuple[float, ...]:
    """Samples used, the adaptive score, and that of a fixed vote with as many samples."""
    rule = AdaptiveRule(int(budget * len(pools)), POOL, StrategyOptions().margin)
    drawn: list[list[str]] = [[] for _ in pools]
    while plan := rule.next_round(drawn):
        for at, count in plan.items():
            drawn[at] = pools[at][: len(drawn[at]) + count]
    used = fmean(map(len, drawn))
    lower, upper = (
        fmean(map(vote_score, (pool[:n] for pool in pools), golds, strict=True))
        for n in (int(used), int(used) + 1)
    )
    return (
        used,
        fmean(map(vote_score, drawn, golds, strict=True)),
        lower + used % 1 * (upper - lower),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--questions", type=int, default=20)
    arguments = parser.parse_args()
    model = ape.load_backend(arguments.model)
    questions = load_task("multiarith").test[: arguments.questions]
    vote = {"name": "self_consistency", "n": POOL, "cot": True}
    for start in range(0, len(questions), QUESTIONS_AT_ONCE):
        row = run(model, questions[start : start + QUESTIONS_AT_ONCE], [vote]).rows[0]
        print(f"{start + row.n} questions sampled; {row.health}", flush=True)

    adaptive = [{"name": "adaptive", "n": n, "max_n": POOL, "cot": True} for n in BUDGETS]
    result = run(model, questions, [vote, vote | {"n": 6}, *adaptive])
    print_evaluation(result)

    # One order of the samples is one draw; the mean over many is what the pool has to say.
    pools, golds = result.rows[0].ballots, [question.output for question in questions]
    rng = random.Random(0)
    orders = [[rng.sample(pool, POOL) for pool in pools] for _ in range(SHUFFLES)]
    whole = fmean(map(vote_score, pools, golds, strict=True))
    print(f"\nOver {SHUFFLES} orders; all {POOL} give {whole:.1%}")
    print("| budget | samples used | adaptive | fixed vote, same samples |\n|---|---|---|---|")
    for budget in BUDGETS:
        replays = [replay(order, golds, budget) for order in orders]
        used, ours, fixed = map(fmean, zip(*replays, strict=True))
        print(f"| {budget:g} | {used:.1f} | {ours:.1%} | {fixed:.1%} |")


if __name__ == "__main__":
    main()
