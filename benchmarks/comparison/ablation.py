"""What does each part of the search add? It is left out, and the others get its tokens.

APE_DATA_DIR=... python -m benchmarks.comparison.ablation
"""

from benchmarks.comparison.bench import argument_parser, open_bench
from benchmarks.comparison.figures import gains, points
from benchmarks.comparison.sides import by_task, open_matches, run_ape
from benchmarks.comparison.tasks import TUNING
from benchmarks.markdown import table

PARTS = {
    "demos": {"demos": {"max": 0}},
    "written edits": {"reflect": {"rounds": 0}},
    "paired elimination": {"race": {"drop_clear_losers": False}},
    "log-probabilities": {},
}
"""The settings that leave each part out."""


def main() -> None:
    parser = argument_parser(__doc__, TUNING)
    parser.add_argument("--tokens", type=int, default=300_000)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    with open_bench("ablation", args) as bench:
        matches, scores = open_matches(bench, args), {}
        for part in ("whole", *args.parts):
            side, logprobs = f"{part} {args.tokens}", part != "log-probabilities"
            for match in matches:
                run_ape(side, match, [args.tokens], PARTS.get(part, {}), logprobs=logprobs)
            scores[part] = by_task(matches, lambda match, side=side: match.scores(side))
    rows = [[part, *gains(scores["whole"], scores[part])] for part in args.parts]
    print(f"Held-out points on {args.model}, with up to {args.tokens:,} tokens.\n")
    print(table(["", *args.tasks, "mean"], [["the whole search", *points(scores["whole"])], *rows]))


if __name__ == "__main__":
    main()
