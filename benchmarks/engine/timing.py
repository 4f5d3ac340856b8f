"""Clocks, and the yardsticks that times are set against."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any

import torch

from ape.backends.hf.projections import Projector


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def interleave(
    sides: Mapping[str, Callable[[], Any]], repeats: int
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each side's median seconds and its last result. Taking turns evens out a drifting machine."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    results = {}
    for _ in range(repeats):
        for name, work in sides.items():
            took, results[name] = timed(work)
            seconds[name].append(took)
    return {name: median(times) for name, times in seconds.items()}, results


def best_batch_size(run: Callable[[list, int], Any], items: list, first: int) -> int:
    """Climb from `first`, by doubling or else by halving, while the time an item falls."""

    def cost(size: int) -> float:
        count = min(len(items), max(size, 16))
        sample = [items[at * len(items) // count] for at in range(count)]
        return timed(lambda: run(sample, size))[0] / count

    run(items[:2], 2)
    best = min(first, len(items))
    least = cost(best)
    for factor in (2, 0.5):
        start = best
        while 1 <= (size := min(int(best * factor), len(items))) != best:
            if (seconds := cost(size)) >= least:
                break
            best, least = size, seconds
        if best != start:
            break
    return best


def matmul_rate(dtype: torch.dtype) -> float:
    """FLOP/s on a large product, by the faster of torch's route and the engine's."""
    layer = torch.nn.Linear(2048, 2048, bias=False, dtype=dtype).requires_grad_(False)
    layer.weight.copy_(layer.weight.bfloat16())  # As in a checkpoint, which opens the 16-bit route.
    rows = torch.randn(512, 2048, dtype=dtype)
    routes = (layer, Projector(dtype)(layer))
    seconds = min(median(timed(lambda r=r: r(rows))[0] for _ in range(30)) for r in routes)
    return 2 * 512 * 2048 * 2048 / seconds


def llama_flops(config: Any, tokens: int, logits: int, *, trims_last_layer: bool) -> float:
    """The work in linear layers. Attention and padding rows count for nothing."""
    hidden = config.hidden_size
    dim = getattr(config, "head_dim", None) or hidden // config.num_attention_heads
    qkv = hidden * dim * (config.num_attention_heads + 2 * config.num_key_value_heads)
    rest = hidden * (dim * config.num_attention_heads + 3 * config.intermediate_size)
    spared = (tokens - logits) * rest if trims_last_layer else 0
    body = tokens * config.num_hidden_layers * (qkv + rest) - spared
    return 2.0 * (body + logits * hidden * config.vocab_size)
