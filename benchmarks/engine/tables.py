"""The saved figures as Markdown: each target with its result, then the rows behind them."""

from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean

from benchmarks.markdown import table

SIZES = ("135M", "360M")
GRID_WORKLOADS = ("zero-shot", "five-demos", "choice", "long")
GENERATIONS = ("proposals", "reasoning")

Results = dict[str, dict]


def tables(results: Results) -> str:
    targets = table(("measure", "target", "measured", "met"), _targets(results))
    header = ("row", "requests", "ours, s", "peer, s", "speed-up", "tokens run, peer / ours")
    header += ("peer's batch", "share of matmul rate", "agreement")
    rows = (_row(name, figures) for name, figures in results.items() if "speedup" in figures)
    return f"{targets}\n\n{table(header, rows)}"


def _row(name: str, figures: dict) -> list[str]:
    counted = "peer_tokens" in figures
    return [
        name,
        f"{figures['requests']:,}",
        f"{figures['ours']:.2f}",
        f"{figures['peer']:.1f}",
        f"{figures['speedup']:.1f}x",
        f"{_token_ratio(figures):.1f}x" if counted else "",
        str(figures["batch"]),
        f"{figures['share']:.0%} of {figures['rate'] / 1e9:.0f} GFLOP/s"
        if "share" in figures
        else "",
        figures["agreement"],
    ]


def _token_ratio(figures: dict) -> float:
    return figures["peer_tokens"] / figures["our_tokens"]


def _targets(results: Results) -> Iterator[Sequence[str]]:
    def line(measure: str, target: str, names: list[str], judge: Callable) -> Sequence[str]:
        if not all(name in results for name in names):
            return measure, target, "not run", ""
        text, met = judge([results[name] for name in names])
        return measure, target, text, {True: "yes", False: "no", None: ""}[met]

    def rows(kind: str, workloads: Sequence[str]) -> list[str]:
        return [f"{kind}/{workload}/{size}" for workload in workloads for size in SIZES]

    short, long = GRID_WORKLOADS[:3], GRID_WORKLOADS[3:]
    scoring = [*rows("scoring", GRID_WORKLOADS), "scoring/zero-shot/1.7B"]
    for measure, target, names, judge in [
        ("scoring against lm-eval", "6x, none under 3x", rows("scoring", short), _mean(6, 3)),
        ("the same, long inputs", "2x, and the token ratio", rows("scoring", long), _long),
        ("execution against lm-eval", "6x", rows("execution", short), _mean(6, 0)),
        ("the same, long inputs", "2x", rows("execution", long), _each(2)),
        *(
            (f"{work} against `generate`, {size}", "2x", [f"generation/{work}/{size}"], _each(2))
            for work in GENERATIONS
            for size in SIZES
        ),
        *(
            (f"{work} against llama.cpp, 135M, float32", "", [f"llama_cpp/{work}"], _each(None))
            for work in GENERATIONS
        ),
        ("a search against its full grid", "20x", ["whole_search"], _search),
        ("share of the matmul rate, scoring", "75%", scoring, _share),
        ("peak memory beyond the weights", "flat (within 25%)", ["memory"], _memory),
        ("start-up over typer and pydantic", "under 3x, no torch", ["start_up"], _start_up),
        ("winners changed by bfloat16", "", ["precision"], _precision),
    ]:
        yield line(measure, target, names, judge)


def _mean(target: float, floor: float) -> Callable:
    def judge(rows: list[dict]) -> tuple[str, bool]:
        speedups = [row["speedup"] for row in rows]
        mean, least = geometric_mean(speedups), min(speedups)
        return f"{mean:.1f}x, least {least:.1f}x", mean >= target and least >= floor

    return judge


def _each(target: float | None) -> Callable:
    def judge(rows: list[dict]) -> tuple[str, bool | None]:
        text = ", ".join(f"{row['speedup']:.1f}x" for row in rows)
        return text, target and all(row["speedup"] >= target for row in rows)

    return judge


def _long(rows: list[dict]) -> tuple[str, bool]:
    text = ", ".join(f"{row['speedup']:.1f}x (tokens {_token_ratio(row):.1f}x)" for row in rows)
    return text, all(row["speedup"] >= max(2, _token_ratio(row)) for row in rows)


def _search(rows: list[dict]) -> tuple[str, bool]:
    whole, selection = rows[0]["speedup"], rows[0]["speedup_on_selection"]
    return f"{whole:.0f}x ({selection:.0f}x on the selection examples alone)", whole >= 20


def _share(rows: list[dict]) -> tuple[str, bool]:
    shares = [row["share"] for row in rows]
    mean = geometric_mean(shares)
    return f"{mean:.0%} ({min(shares):.0%} to {max(shares):.0%})", mean >= 0.75


def _memory(rows: list[dict]) -> tuple[str, bool]:
    peaks = rows[0]["mib"]
    small, large = peaks.values()
    text = ", ".join(f"{mib:.0f} MiB at {cells} cells" for cells, mib in peaks.items())
    return text, large <= 1.25 * small


def _start_up(rows: list[dict]) -> tuple[str, bool]:
    helping, importing = (rows[0][name] / rows[0]["floor"] for name in ("help", "import"))
    return f"`ape --help` {helping:.1f}x, `import ape` {importing:.1f}x", max(
        helping, importing
    ) < 3


def _precision(rows: list[dict]) -> tuple[str, None]:
    changed, lost = rows[0]["winner_changed"], rows[0]["accuracy_lost"]
    return (
        f"{changed[0]:.0%} by accuracy (costing {100 * lost[0]:.2f} points), "
        f"{changed[1]:.0%} by log-probability ({100 * lost[1]:.2f}); "
        f"{rows[0]['verdicts_changed']:.1%} of verdicts differ, "
        f"and log-probabilities by {rows[0]['logprob_gap']:.2f} on average"
    ), None
