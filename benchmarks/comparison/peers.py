"""APE against GEPA, MIPROv2 and CAPO on real tasks, from a working prompt.

    APE_DATA_DIR=... python -m benchmarks.comparison.peers

docs/comparison.md says what to install. Every finished run is saved, and the same command goes on
from there.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.retrieval import Index
from ape.report.charts import Axes, Series, line_chart
from ape.suites.task import sample
from benchmarks.comparison.bench import argument_parser, open_bench
from benchmarks.comparison.figures import gains, mean, points
from benchmarks.comparison.sides import PEERS, Match, by_task, open_matches, run_ape, run_peers
from benchmarks.comparison.tasks import JUDGING
from benchmarks.markdown import table

SHARES = {0.25: "a quarter", 0.5: "half", 1: "all"}
OURS = {"ape": "APE", "blind": "APE, no log-probabilities", "nearest": "APE, retrieved demos"}
_RANDOM_DEMOS, _NEAREST = 8, 4


def prompts_by_side(peers: Sequence[str]) -> dict[str, Callable[[Match], Prompt]]:
    def with_random_demos(match: Match) -> Prompt:
        arena = match.arena
        return arena.prompt(arena.start, sample(arena.train, _RANDOM_DEMOS, arena.seed))

    def winner(side: str) -> Callable[[Match], Prompt]:
        return lambda match: match.checkpoint(side, most_spent(match, peers)).prompt

    return {
        "the starting prompt": lambda match: match.arena.prompt(match.arena.start),
        f"with {_RANDOM_DEMOS} random demos": with_random_demos,
        **{PEERS[peer]: winner(peer) for peer in peers},
        **{name: winner(side) for side, name in OURS.items()},
    }


def most_spent(match: Match, peers: Sequence[str]) -> int:
    return max(map(match.spent, peers))


def nearest_neighbour(match: Match) -> list[float]:
    train, test = match.arena.train, match.arena.test
    index = Index([example.input for example in train])
    answers = [(train[index.nearest(example.input, 1)[0]].output, example) for example in test]
    return [grade.score for grade in match.arena.task.metric.grade(answers)]


def score_rows(matches: Sequence[Match], peers: Sequence[str]) -> Iterator[list[str]]:
    for name, prompt_of in prompts_by_side(peers).items():
        pairs = [(match.arena, prompt_of(match)) for match in matches]
        length = fmean(a.task.backend.count_tokens(p.for_example(a.test[0])) for a, p in pairs)
        kept = [
            line.strip() in prompt.render()
            for arena, prompt in pairs
            for line in arena.start.splitlines()
            if line.strip()
        ]
        scores = by_task(matches, lambda m, prompt_of=prompt_of: m.arena.held_out(prompt_of(m)))
        yield [name, *points(scores), f"{length:,.0f}", f"{sum(kept)} of {len(kept)}"]
    yield [
        "no model: the nearest example's answer",
        *points(by_task(matches, nearest_neighbour)),
        "",
        "",
    ]


def gain_rows(matches: Sequence[Match], peers: Sequence[str]) -> Iterator[list[str]]:
    for peer in peers:
        theirs = by_task(matches, lambda m, peer=peer: m.scores(peer))
        for share, words in SHARES.items():
            ours = by_task(matches, lambda m, p=peer, s=share: m.scores("ape", s * m.spent(p)))
            yield [f"{PEERS[peer]}, with {words} of its tokens", *gains(ours, theirs)]


def spend_rows(matches: Sequence[Match], peers: Sequence[str]) -> Iterator[list[str]]:
    for peer in peers:
        records = [match.record(peer) for match in matches]
        counts = (sum(r[key] for r in records) for key in ("proposals", "cut_off", "unparsable"))
        tokens, calls = fmean(m.spent(peer) for m in matches), fmean(r["calls"] for r in records)
        yield [PEERS[peer], f"{tokens:,.0f}", f"{calls:,.0f}", *map(str, counts)]
    for side, name in OURS.items():
        tokens = fmean(match.record(side).get("used", 0) for match in matches)
        yield [name, f"{tokens:,.0f}", "", "", "", ""]


def chart(matches: Sequence[Match], peers: Sequence[str]) -> str:
    def point(side: str, peer: str, share: float) -> tuple[int, float]:
        scores = by_task(matches, lambda match: match.scores(side, share * match.spent(peer)))
        return round(share * fmean(match.spent(peer) for match in matches)), round(mean(scores), 1)

    series = [Series(PEERS[p], [point(p, p, share) for share in (0, *SHARES)]) for p in peers]
    ours = {point("ape", peer, share) for peer in peers for share in (0, *SHARES)}
    return line_chart([*series, Series("APE", sorted(ours))], Axes(x="tokens", y="held-out score"))


def winners(matches: Sequence[Match], peers: Sequence[str]) -> Iterator[str]:
    for match in matches:
        for side, name in (*((peer, PEERS[peer]) for peer in peers), ("ape", "APE")):
            turns = match.checkpoint(side).prompt.for_example(Example("INPUT", ""))
            text = "\n".join(f"    {line}" for r, c in turns for line in f"[{r}]\n{c}".splitlines())
            yield f"## {name}, {match.arena.name}, seed {match.arena.seed}\n\n{text}\n"


def main() -> None:
    parser = argument_parser(__doc__, JUDGING)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--only-peers", action="store_true", help="stop once they are saved")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results"))
    args = parser.parse_args()
    peers = args.peers
    with open_bench("peers", args) as bench:
        matches = open_matches(bench, args)
        run_peers(peers, matches)
        if args.only_peers:
            return
        for match in matches:
            most = [most_spent(match, peers)]
            run_ape("ape", match, [int(s * match.spent(p)) for p in peers for s in SHARES], {})
            run_ape("blind", match, most, {}, logprobs=False)
            run_ape("nearest", match, most, {"demos": {"nearest": _NEAREST}})
        tasks = [*args.tasks, "mean"]
        spend = ["", "tokens", "target calls", "proposals", "cut off", "unparsable"]
        parts = [
            f"# APE and its peers on {args.model}\n",
            f"Held-out points, as means of {args.seeds} seeds. APE has the dearest peer's cap.\n",
            table(["", *tasks, "tokens a call", "lines kept"], score_rows(matches, peers)) + "\n",
            table(["APE's gain over", *tasks], gain_rows(matches, peers)) + "\n",
            table(spend, spend_rows(matches, peers)) + "\n",
            "![Held-out score against tokens](peers.svg)\n",
        ]
        args.out.mkdir(parents=True, exist_ok=True)
        (args.out / "peers.svg").write_text(chart(matches, peers), "utf-8")
        (args.out / "peers.md").write_text("\n".join(parts), "utf-8")
        # They hold the tasks' own text, so they stay out of the repository.
        (bench.folder / "winners.md").write_text("\n".join(winners(matches, peers)), "utf-8")
    print("\n".join(parts), f"The winning prompts are in {bench.folder / 'winners.md'}.", sep="\n")


if __name__ == "__main__":
    main()
