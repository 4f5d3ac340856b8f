"""APE against GEPA and CAPO: held-out score for the tokens spent.

    pip install -e ".[hf,peers]"
    python -m benchmarks.peers

Every finished run is saved, and the same command goes on from there.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from ape.report.charts import Axes, Series, line_chart
from ape.suites.aggregate import tally
from ape.suites.task import sample
from benchmarks.markdown import table
from benchmarks.search.arena import TEST, Arena
from benchmarks.search.bench import argument_parser, open_bench
from benchmarks.search.figures import gain, points
from benchmarks.search.sides import PEERS, STARTS, Match, run_ape, run_peer
from benchmarks.search.tasks import JUDGING

SIDES = {
    "gepa": "GEPA",
    "instruction": "APE, no demos",
    "instruction-blind": "APE, no demos or log-probabilities",
    "capo": "CAPO",
    "default": "APE",
    "default-blind": "APE, no log-probabilities",
    "paper": "APE, paper preset",
}
RIVALS = {
    "instruction": "gepa",
    "instruction-blind": "gepa",
    "default": "capo",
    "default-blind": "capo",
}
SETTINGS = {"instruction": {"demos": {"max": 0}}, "default": {}, "paper": {"preset": "paper"}}
TITLES = {"vague": "From a vague prompt", "written": "From a human-written prompt"}


def allowed(match: Match, side: str) -> int:
    """APE's hard cap is what its rival really spent, since the peers overshoot theirs."""
    return match.cap if side == "paper" else match.spent(RIVALS.get(side, side))


def scores(matches: Sequence[Match], side: str, share: float = 1) -> list[float]:
    return [match.score(side, share * allowed(match, side)) for match in matches]


def unsearched(matches: Sequence[Match], demos: int) -> list[float]:
    return [
        m.arena.held_out(m.arena.prompt(m.prompt, sample(m.arena.pool, demos, m.arena.seed)))
        for m in matches
    ]


def score_table(matches: Sequence[Match]) -> str:
    by_task = defaultdict(list)
    for match in matches:
        by_task[match.arena.name].append(match)
    groups = [*by_task.values(), matches]
    rows = [
        [name, *(points(unsearched(group, demos)) for group in groups), 0]
        for name, demos in (("starting prompt", 0), ("with 5 random demos", 5))
    ]
    for side, name in SIDES.items():
        labels = {0.5: f"{name}, at half", 1: name} if side in RIVALS else {1: name}
        for share, label in labels.items():
            tokens = fmean(m.checkpoint(side, share * allowed(m, side)).tokens for m in matches)
            figures = (points(scores(group, side, share)) for group in groups)
            rows.append([label, *figures, f"{tokens:,.0f}"])
    return table(["", *by_task, "mean", "tokens"], rows)


def gain_table(matches: Sequence[Match]) -> str:
    rows = []
    for side, rival in RIVALS.items():
        for share, words in ((0.5, "half"), (1, "all")):
            ours, theirs = scores(matches, side, share), scores(matches, rival)
            name = f"{SIDES[side]}, with {words} of {SIDES[rival]}'s tokens"
            rows.append([name, gain(ours, theirs), "{}, {}, {}".format(*tally(ours, theirs))])
    return table(["", "gain in points (95% interval)", "runs won, tied, lost"], rows)


def chart(matches: Sequence[Match], title: str) -> str:
    series = [
        Series(
            name,
            [
                (
                    round(share * fmean(allowed(match, side) for match in matches)),
                    round(100 * fmean(scores(matches, side, share)), 1),
                )
                for share in (0, 0.25, 0.5, 0.75, 1)
            ],
        )
        for side, name in SIDES.items()
        if side in (*PEERS, *SETTINGS)
    ]
    return line_chart(series, Axes(title=title, x="tokens spent, at most", y="held-out score"))


def main() -> None:
    parser = argument_parser(__doc__, JUDGING)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--starts", nargs="+", choices=STARTS, default=STARTS)
    parser.add_argument("--tokens", type=int, default=30_000, help="where each peer run stops")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results"))
    args = parser.parse_args()
    with open_bench("peers", args) as bench:
        arenas = [Arena(bench, task, seed) for task in args.tasks for seed in range(args.seeds)]
        matches = [Match(arena, start, args.tokens) for arena in arenas for start in args.starts]
        for peer in PEERS:
            run_peer(peer, matches)
        for match in matches:
            for side in (*RIVALS, "paper"):
                method, _, blind = side.partition("-")
                run_ape(side, match, allowed(match, side), SETTINGS[method], logprobs=not blind)

        args.out.mkdir(parents=True, exist_ok=True)
        parts = [
            f"# APE, GEPA and CAPO on {args.model}, {args.proposer} proposing\n",
            f"Scores on {TEST} held-out examples, in points, as means of {args.seeds} seeds. "
            "The method and its limits are in [the manual](../../docs/comparison.md).\n",
        ]
        for start in args.starts:
            group, title = [match for match in matches if match.start == start], TITLES[start]
            (args.out / f"peers-{start}.svg").write_text(chart(group, title), "utf-8")
            picture = f"![Held-out score against tokens](peers-{start}.svg)\n"
            parts += [f"## {title}\n", f"{gain_table(group)}\n", f"{score_table(group)}\n", picture]
    (args.out / "peers.md").write_text("\n".join(parts), "utf-8")
    print("\n".join(parts))


if __name__ == "__main__":
    main()
