"""One function a kind of measurement. Each returns plain figures.

Two copies of the 3B do not fit in memory, so each side does all its work in a process of its own.
"""

import resource
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np

import ape
from ape.backends.hf import HFBackend, HFOptions  # Before torch, whose threads it configures.

# isort: split
import torch
from transformers import AutoConfig
from transformers.utils.hub import cached_file

from ape.backends.hf.hardware import choose_dtype
from ape.core.requests import GenerateRequest
from benchmarks.engine import servers, workloads
from benchmarks.engine.tables import FREE_ROWS, GRIDS
from benchmarks.engine.timing import best_batch_size, interleave, llama_flops, matmul_rate, timed
from benchmarks.engine.workloads import MODELS

Figures = dict[str, Any]

DTYPE = choose_dtype("auto", torch.device("cpu"))
_REPEATS = {"135M": 3, "3B": 1}
_MEMORY_MB = 512
_WARM_UP = [GenerateRequest("Once upon a time", max_tokens=4)]


def _open(size: str, **options: Any) -> HFBackend:
    model = MODELS.get(size, f"HuggingFaceTB/SmolLM2-{size}-Instruct")
    return HFBackend(model, HFOptions(device="cpu", **options))


def _cold(backend: HFBackend, work: Callable[[], Any]) -> Any:
    """With no prefix kept from before, and no odds learnt."""
    backend.engine.forget()
    backend.engine.tokens_run = backend.engine.logits_run = 0
    return work()


def _median(size: str, measure: Callable[[int], Figures]) -> Figures:
    runs = [measure(repeat) for repeat in range(_REPEATS[size])]
    return sorted(runs, key=lambda run: run["seconds"] / run["written"])[len(runs) // 2]


def _flops(backend: HFBackend, size: str) -> float:
    config, engine = AutoConfig.from_pretrained(MODELS[size]), backend.engine
    return llama_flops(config, engine.tokens_run, engine.logits_run, trims_last_layer=True)


def _our_free_replies(backend: HFBackend, size: str, rows: int) -> Figures:
    def measure(repeat: int) -> Figures:
        work = partial(backend.generate, workloads.reasoning(rows, size, repeat))
        seconds, replies = timed(partial(_cold, backend, work))
        return {"seconds": seconds, "written": sum(r.usage.output_tokens for r in replies)}

    return _median(size, measure)


def ours(size: str) -> Figures:
    backend = _open(size, memory_mb=_MEMORY_MB)
    figures: Figures = {"load": timed(partial(backend.generate, _WARM_UP))[0]}
    rates = [matmul_rate(DTYPE)]
    for name in GRIDS:

        def measure(_: int, grid: workloads.Grid = workloads.grid(name, size)) -> Figures:  # noqa: B008
            seconds, rollouts = timed(partial(_cold, backend, partial(grid.run, backend)))
            return {
                "seconds": seconds,
                "written": sum(rollout.usage.output_tokens for rollout in rollouts),
                "run": backend.engine.tokens_run,
                "flops": _flops(backend, size),
                "scores": [rollout.score for rollout in rollouts],
            }

        figures[name] = _median(size, measure)
        rates.append(matmul_rate(DTYPE))
    figures |= {f"free {rows}": _our_free_replies(backend, size, rows) for rows in FREE_ROWS}
    scoring = partial(backend.score, workloads.grid("short", size).scoring())
    before, seconds = matmul_rate(DTYPE), timed(partial(_cold, backend, scoring))[0]
    rates += [before, matmul_rate(DTYPE)]
    files = Path(cached_file(MODELS[size], "config.json")).parent.glob("*.safetensors")
    return figures | {
        "rate": median(rates),
        "share": _flops(backend, size) / seconds / mean(rates[-2:]),
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "weights_mib": sum(file.stat().st_size for file in files) / 2**20,
        "memory_mb": _MEMORY_MB,
        "dtype": str(DTYPE).removeprefix("torch."),
    }


def int8(size: str) -> Figures:
    backend = _open(size, int8=True)
    backend.generate(_WARM_UP)
    return {f"free {rows}": _our_free_replies(backend, size, rows) for rows in FREE_ROWS}


def _their_free_replies(serve: servers.Server, size: str, rows: int) -> Figures:
    return _median(size, lambda repeat: serve([workloads.reasoning(rows, size, repeat)]))


def vllm(size: str) -> Figures:
    backend, figures = _open(size), {}
    with servers.vllm(MODELS[size], backend, DTYPE) as serve:
        serve([_WARM_UP * 4])
        for name in GRIDS:
            grid = workloads.grid(name, size)
            figures[name] = _median(size, lambda _, grid=grid: serve(grid.requests(backend)))
            figures[name]["scores"] = grid.scores(backend, figures[name].pop("texts"))
        return figures | {f"free {n}": _their_free_replies(serve, size, n) for n in FREE_ROWS}


def ollama(size: str) -> Figures:
    backend, figures = _open(size), {}
    for rows in FREE_ROWS:
        with servers.ollama(MODELS[size], backend, DTYPE, rows) as serve:
            serve([_WARM_UP])
            figures[f"free {rows}"] = _their_free_replies(serve, size, rows)
    return figures


def lm_eval(task: str) -> Figures:
    """`ape.evaluate`, with its run folder and ledger, against `generate_until`. Both are loaded."""
    from benchmarks.engine.harness import Harness

    backend, peer = _open("135M"), Harness(MODELS["135M"], DTYPE)
    grid = workloads.induced(task, 6, 20)
    [requests] = grid.requests(backend)
    texts = backend.render([request.prompt for request in requests])
    run_peer = partial(peer.generate_until, like=requests[0])
    batch = best_batch_size(run_peer, texts, 32)

    def evaluate() -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            settings = {"model": backend, "cache": False, "out": folder, **grid.settings}
            # The peer's limit. Left unset, APE would go on with the replies that it cut.
            settings["call"] = {"max_tokens": requests[0].max_tokens}
            rows = ape.evaluate(grid.prompts, grid.examples, **settings).rows
        return [
            score for scores in zip(*(row.scores for row in rows), strict=True) for score in scores
        ]

    evaluate()
    sides = {"ours": partial(_cold, backend, evaluate), "peer": partial(run_peer, texts, batch)}
    seconds, results = interleave(sides, _REPEATS["135M"])
    pairs = zip(results["ours"], grid.scores(backend, results["peer"]), strict=True)
    return seconds | {
        "our_tokens": backend.engine.tokens_run,
        "peer_tokens": peer.tokens_run,
        "agreement": mean(a == b for a, b in pairs),
    }


def rankings(size: str) -> Figures:
    """How often int8 picks another winner than float32, over random parts of one grid."""
    candidates, examples, draws = 10, 40, 2000
    grid, tables = workloads.induced("antonyms", candidates, examples), []
    for is_rounded in (False, True):
        rollouts = grid.run(_open(size, dtype="float32", int8=is_rounded))
        cells = np.array([(rollout.score, rollout.logprob) for rollout in rollouts])
        tables.append(cells.reshape(examples, candidates, 2).T)
    (exact, rough), rng = tables, np.random.default_rng(0)
    changed = lost = 0.0
    for _ in range(draws):
        rows = rng.choice(candidates, candidates // 2, replace=False)
        columns = rng.choice(examples, examples // 2, replace=False)
        # Accuracy breaks its ties by log-probability, as a search does.
        first, second = (np.lexsort(t[::-1, rows][:, :, columns].mean(axis=2))[-1] for t in tables)
        accuracy = exact[0, rows].mean(axis=1)
        changed, lost = changed + (first != second), lost + accuracy[first] - accuracy[second]
    return {
        "verdicts_changed": float((exact[0] != rough[0]).mean()),
        "logprob_gap": float(abs(exact[1] - rough[1]).mean()),
        "winner_changed": float(changed / draws),
        "accuracy_lost": float(lost / draws),
    }
