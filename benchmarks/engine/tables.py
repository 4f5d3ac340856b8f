"""The saved figures as Markdown: a summary, then the rows behind them."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean, mean

from benchmarks.markdown import table

SIZES = ("135M", "3B")
GRIDS = ("short", "labels", "json")
FREE_ROWS = (1, 4, 32)
EXECUTION = ("antonyms", "synonyms")

Results = dict[str, dict]
Line = Sequence[str]


def tables(results: Results) -> str:
    grids = ("grid", "cells", "ours, s", "vLLM, s", "speed-up", "tokens run, ours / vLLM")
    grids += ("our share of the matmul rate", "same score")
    free = ("tokens written a second", "ours", "vLLM", "Ollama", "ours in int8")
    parts = [
        (("measure", "result"), _summary(results)),
        (grids, _grids(results)),
        (free, _free(results)),
    ]
    return "\n\n".join(table(header, lines) for header, lines in parts)


def _rate(results: Results, side: str, size: str, rows: int) -> float:
    figures = results[f"{side}/{size}"][f"free {rows}"]
    return figures["written"] / figures["seconds"]


def _speedup(results: Results, size: str, grid: str) -> float:
    return results[f"vllm/{size}"][grid]["seconds"] / results[f"ours/{size}"][grid]["seconds"]


def _grids(results: Results) -> Iterator[Line]:
    for size in (size for size in SIZES if {f"ours/{size}", f"vllm/{size}"} <= results.keys()):
        for grid in GRIDS:
            ours, peer = (results[f"{side}/{size}"][grid] for side in ("ours", "vllm"))
            pairs = zip(ours["scores"], peer["scores"], strict=True)
            yield (
                f"{grid}, {size}",
                str(len(ours["scores"])),
                f"{ours['seconds']:.1f}",
                f"{peer['seconds']:.1f}",
                f"{_speedup(results, size, grid):.1f}x",
                f"{ours['run']:,} / {peer['run']:,}",
                f"{ours['flops'] / ours['seconds'] / results[f'ours/{size}']['rate']:.0%}",
                f"{mean(a == b for a, b in pairs):.0%}",
            )


def _free(results: Results) -> Iterator[Line]:
    for size in SIZES:
        for rows in FREE_ROWS:
            rates = (
                f"{_rate(results, side, size, rows):.1f}" if f"{side}/{size}" in results else ""
                for side in ("ours", "vllm", "ollama", "int8")
            )
            yield (f"{rows} at once, {size}", *rates)


def _summary(results: Results) -> Iterator[Line]:
    for measure, describe in [
        ("grids against vLLM", _against_vllm),
        ("free replies against the faster peer", _against_the_faster),
        ("int8 against our default, at 1 and 4 rows", _int8),
        ("`ape.evaluate` against lm-eval", _execution),
        ("share of the matmul rate, scoring on the 3B", _share),
        ("peak memory, 3B", _memory),
        ("winners changed by int8, 1.7B", _rankings),
    ]:
        try:
            yield measure, describe(results)
        except KeyError:
            yield measure, "not run"


def _by_size(ratios: dict[str, list[float]]) -> str:
    return "; ".join(
        f"{size}: {', '.join(f'{ratio:.2f}x' for ratio in own)}" for size, own in ratios.items()
    )


def _against_vllm(results: Results) -> str:
    speedups = [_speedup(results, size, grid) for size in SIZES for grid in GRIDS]
    usual, least = geometric_mean(speedups), min(speedups)
    return f"{usual:.1f}x, least {least:.1f}x"


def _against_the_faster(results: Results) -> str:
    def ratio(size: str, rows: int) -> float:
        peers = (_rate(results, side, size, rows) for side in ("vllm", "ollama"))
        return _rate(results, "ours", size, rows) / max(peers)

    ratios = {size: [ratio(size, rows) for rows in FREE_ROWS] for size in SIZES}
    return _by_size(ratios)


def _int8(results: Results) -> str:
    ratios = {
        size: [_rate(results, "int8", size, n) / _rate(results, "ours", size, n) for n in (1, 4)]
        for size in SIZES
    }
    return _by_size(ratios)


def _execution(results: Results) -> str:
    rows = {task: results[f"lm_eval/{task}"] for task in EXECUTION}
    return "; ".join(
        f"`{task}` {row['peer'] / row['ours']:.1f}x, "
        f"on {row['peer_tokens'] / row['our_tokens']:.1f}x fewer tokens, "
        f"{row['agreement']:.0%} scored alike"
        for task, row in rows.items()
    )


def _share(results: Results) -> str:
    ours = results["ours/3B"]
    return f"{ours['share']:.0%} of about {ours['rate'] / 1e9:.0f} GFLOP/s in {ours['dtype']}"


def _memory(results: Results) -> str:
    ours = results["ours/3B"]
    return f"{ours['peak_mib']:,.0f} MiB, for weights of {ours['weights_mib']:,.0f}"


def _rankings(results: Results) -> str:
    row = results["rankings/1.7B"]
    return (
        f"{row['winner_changed']:.0%}, costing {100 * row['accuracy_lost']:.1f} points; "
        f"{row['verdicts_changed']:.1%} of scores differ, "
        f"and log-probabilities by {row['logprob_gap']:.2f} on average"
    )
