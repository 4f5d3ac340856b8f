"""The engine against padded transformers batches on a GPU, with random weights.

Needs only torch and transformers: `python -m benchmarks.engine.gpu`. Add `--shape tiny --device
cpu` to try it anywhere.
"""

import argparse
import random
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from ape.backends.hf.jobs import GenerateJob, ScoreJob, Shape
from ape.backends.hf.packed import PackedEngine
from ape.backends.hf.projections import Projector
from ape.core.requests import Decoding
from benchmarks.engine.timing import interleave, llama_flops, timed

Pair = tuple[list[int], list[int]]

_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers")
_SIZES += ("num_attention_heads", "num_key_value_heads", "vocab_size")
SHAPES = {"8b": (4096, 14336, 32, 32, 8, 128256), "tiny": (64, 128, 2, 4, 2, 512)}
WORKLOADS = {"short inputs": (0, 8), "five demos": (55, 8), "long inputs": (0, 45)}
"""Tokens of demos, and of an input with the template's tail, as in the CPU benchmark's grids."""


def make_model(shape: str, device: str, dtype: torch.dtype, **changes: int) -> Any:
    config = LlamaConfig(**dict(zip(_SIZES, SHAPES[shape], strict=True)) | changes)
    torch.manual_seed(0)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval().requires_grad_(False)


def make_grid(workload: str, candidates: int, examples: int, vocabulary: int) -> list[Pair]:
    rng = random.Random(0)

    def text(length: int) -> list[int]:
        return rng.choices(range(vocabulary), k=round(length * rng.uniform(0.7, 1.3)))

    header, demos = text(26), text(WORKLOADS[workload][0])
    cases = [(text(WORKLOADS[workload][1]), text(2)) for _ in range(examples)]
    starts = [header + text(15) + demos for _ in range(candidates)]
    return [(start + question, answer) for start in starts for question, answer in cases]


def tree_scores(engine: PackedEngine, pairs: list[Pair]) -> list[float]:
    engine.forget()
    engine.tokens_run = engine.logits_run = 0
    jobs = [ScoreJob(prompt, answer, Shape()) for prompt, answer in pairs]
    list(engine.run(jobs))
    return [job.reply.logprob for job in jobs]


@torch.inference_mode()
def padded_scores(model: Any, pairs: list[Pair], size: int) -> tuple[list[float], float]:
    """Sorted by length, padded on the right, with logits at answers only. Also gives the FLOPs."""
    order = sorted(range(len(pairs)), key=lambda at: sum(map(len, pairs[at])))
    scores = torch.zeros(len(pairs), device=model.device)
    flops = 0.0
    for start in range(0, len(order), size):
        batch = order[start : start + size]
        rows = [pairs[at][0] + pairs[at][1][:-1] for at in batch]
        padded = [row + [0] * (len(rows[-1]) - len(row)) for row in rows]
        ids = torch.tensor(padded, device=model.device)
        wanted = [
            (at, row, len(pairs[at][0]) - 1 + offset, token)
            for row, at in enumerate(batch)
            for offset, token in enumerate(pairs[at][1])
        ]
        owners, places, positions, tokens = torch.tensor(wanted, device=model.device).T
        hidden = model.model(input_ids=ids, use_cache=False).last_hidden_state[places, positions]
        logprobs = model.lm_head(hidden).float().log_softmax(-1)
        scores.index_add_(0, owners, logprobs.gather(1, tokens[:, None])[:, 0])
        flops += llama_flops(model.config, ids.numel(), len(wanted), trims_last_layer=False)
    return scores.tolist(), flops


def check(build: Callable[..., Any]) -> float:
    """Two layers of the shape, in float32: the largest gap in scores. Greedy tokens must match."""
    model = build(torch.float32, num_hidden_layers=2)
    engine = PackedEngine(
        build(torch.float32, num_hidden_layers=2), Projector(torch.float32), None, 1024
    )
    pairs = make_grid("five demos", 3, 6, model.config.vocab_size)
    both = zip(tree_scores(engine, pairs), padded_scores(model, pairs, 1)[0], strict=True)
    gap = max(abs(ours - plain) for ours, plain in both)
    jobs = [GenerateJob(p, Decoding(), 8, frozenset(), lambda _: "", a) for p, a in pairs]
    list(engine.run(jobs))
    for (prompt, _), job in zip(pairs, jobs, strict=True):
        ids = torch.tensor([prompt], device=model.device)
        plain = model.generate(ids, max_new_tokens=8, do_sample=False, eos_token_id=None)
        if plain[0].tolist() != job.tokens.tolist():
            raise SystemExit("Greedy tokens differ from model.generate.")
    if gap > 1e-3:
        raise SystemExit(f"Scores differ from a plain forward pass by {gap}.")
    return gap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="8b")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--candidates", type=int, default=50)
    parser.add_argument("--examples", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    build = partial(make_model, arguments.shape, arguments.device)
    print(f"float32: scores within {check(build):.1e} of plain passes, and equal greedy tokens\n")

    model = build(torch.bfloat16)
    engine = PackedEngine(build(torch.bfloat16), Projector(torch.bfloat16), None, None)
    print("| workload | ours, s | padded, s | batch | speed-up | TFLOP/s, ours / padded |")
    print("| --- " * 6 + "|")
    speedups = []
    for name in WORKLOADS:
        pairs = make_grid(name, arguments.candidates, arguments.examples, model.config.vocab_size)
        tree_scores(engine, pairs[:512])
        padded = partial(padded_scores, model)
        padded(pairs[:64], 64)
        size = min((32, 64, 128, 256), key=lambda n: timed(partial(padded, pairs[:512], n))[0])
        sides = {"ours": partial(tree_scores, engine, pairs), "peer": partial(padded, pairs, size)}
        seconds, results = interleave(sides, arguments.repeats)
        ours, peer = seconds.values()
        work = llama_flops(
            model.config, engine.tokens_run, engine.logits_run, trims_last_layer=True
        )
        rates = f"{work / ours / 1e12:.3g} / {results['peer'][1] / peer / 1e12:.3g}"
        speedups.append(peer / ours)
        print(f"| {name} | {ours:.2f} | {peer:.2f} | {size} | {peer / ours:.1f}x | {rates} |")
    print(f"\ngeometric mean: {geometric_mean(speedups):.1f}x")


if __name__ == "__main__":
    main()
