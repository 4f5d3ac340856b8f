"""What does each part of the search add? It is left out, and the others get its tokens.

python -m benchmarks.ablation > benchmarks/results/ablation.md
"""

from collections.abc import Sequence
from statistics import fmean

from benchmarks.markdown import table
from benchmarks.search.arena import Arena
from benchmarks.search.bench import argument_parser, open_bench
from benchmarks.search.figures import gain, points
from benchmarks.search.sides import STARTS, Match, run_ape
from benchmarks.search.tasks import ABLATION

PARTS = {
    "whole": {},
    "demos": {"demos": {"max": 0}},
    "reflection": {"reflect": {"rounds": 0}},
    "mixed meta-prompts": {"propose": {"templates": ["friend"]}},
    "paired elimination": {"race": {"drop_clear_losers": False}},
    "easy examples last": {"race": {"easy_examples_last": False}},
    "log-probabilities": {},
}
"""The settings that leave each part out."""


def scores(matches: Sequence[Match], part: str, share: float = 1) -> list[float]:
    return [match.score(part, share * match.cap) for match in matches]


def table_row(matches: Sequence[Match], tasks: Sequence[str], part: str) -> list[str]:
    by_task = [[match for match in matches if match.arena.name == task] for task in tasks]
    means = [points(scores(group, part)) for group in (*by_task, matches)]
    tokens = f"{fmean(match.spent(part) for match in matches):,.0f}"
    if part == "whole":
        return ["nothing", *means, "", "", tokens]
    gains = [
        gain(scores(matches, "whole", share), scores(matches, part, share)) for share in (1, 0.5)
    ]
    return [part, *means, *gains, tokens]


def main() -> None:
    parser = argument_parser(__doc__, ABLATION)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=30_000)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS)[1:], default=list(PARTS)[1:])
    args = parser.parse_args()
    parts = ["whole", *args.parts]
    with open_bench("ablation", args) as bench:
        arenas = [Arena(bench, task, seed) for task in args.tasks for seed in range(args.seeds)]
        matches = [Match(arena, start, args.tokens) for arena in arenas for start in STARTS]
        for part in parts:
            for match in matches:
                run_ape(part, match, match.cap, PARTS[part], logprobs=part != "log-probabilities")
        rows = [table_row(matches, args.tasks, part) for part in parts]
    print(f"# Ablation on {args.model}, {args.proposer} proposing\n")
    print(f"Held-out points, as means of {len(matches)} runs of up to {args.tokens:,} tokens.\n")
    headings = ["left out", *args.tasks, "mean", "the part adds", "at half the tokens", "tokens"]
    print(table(headings, rows))


if __name__ == "__main__":
    main()
