"""One function a kind of measurement. Each returns plain figures."""

import random
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import psutil
import torch

import ape
from ape.backends.hf import HFBackend, HFOptions
from ape.backends.hf.hardware import choose_dtype
from ape.core.requests import GenerateRequest
from ape.data.reading import read_examples
from benchmarks.engine import workloads
from benchmarks.engine.peers import Harness, llama_server
from benchmarks.engine.timing import best_batch_size, interleave, llama_flops, matmul_rate, timed

Figures = dict[str, Any]

DTYPE = choose_dtype("auto", torch.device("cpu"))
CONFIGS = Path(__file__).parents[2] / "configs"
GENERATIONS = {"proposals": workloads.proposals, "reasoning": workloads.reasoning}
_EXAMPLES = 20
_CANDIDATES = {"135M": 6, "360M": 4, "1.7B": 3}
"""Small, because lm-eval's side sets the benchmark's length. A larger grid shares more."""


def _open(size: str, **options: Any) -> HFBackend:
    return HFBackend(workloads.model_name(size), HFOptions(device="cpu", **options))


def _cold(backend: HFBackend, call: Callable[[list], list], requests: list) -> Callable[[], list]:
    """`call`, with no prefix kept from before. It has been run once, as the peers have."""

    def work() -> list:
        backend.engine.forget()
        backend.engine.tokens_run = backend.engine.logits_run = 0
        return call(requests)

    work()
    return work


def _race(
    backend: HFBackend, peer: Harness, sides: dict[str, Callable], repeats: int
) -> tuple[Figures, dict[str, Any]]:
    seconds, results = interleave(sides, repeats)
    tokens = {"our_tokens": backend.engine.tokens_run, "peer_tokens": peer.tokens_run}
    return {**seconds, **tokens, "speedup": seconds["peer"] / seconds["ours"]}, results


def scoring(workload: str, size: str, repeats: int) -> Figures:
    backend, peer = _open(size), Harness(workloads.model_name(size), DTYPE)
    examples = _EXAMPLES // 4 if workload == "choice" else _EXAMPLES  # Four options each.
    requests = workloads.grid(workload, _CANDIDATES[size], examples).scoring()
    texts = backend.render([request.prompt for request in requests])
    pairs = [(text, request.continuation) for text, request in zip(texts, requests, strict=True)]
    batch = best_batch_size(peer.loglikelihood, pairs, 8)
    rates = []
    sides = {
        "ours": _cold(backend, backend.score, requests),
        "rate": lambda: rates.append(matmul_rate(DTYPE)),
        "peer": partial(peer.loglikelihood, pairs, batch),
    }
    figures, results = _race(backend, peer, sides, repeats)
    engine = backend.engine
    flops = llama_flops(peer.config, engine.tokens_run, engine.logits_run, trims_last_layer=True)
    gaps = [abs(a.logprob - b) for a, b in zip(results["ours"], results["peer"], strict=True)]
    return figures | {
        "requests": len(requests),
        "batch": batch,
        "rate": float(np.median(rates)),
        "share": flops / figures["ours"] / float(np.median(rates)),
        "agreement": f"mean gap {mean(gaps):.2f}",
    }


def execution(workload: str, size: str, repeats: int) -> Figures:
    backend, peer = _open(size), Harness(workloads.model_name(size), DTYPE)
    grid = workloads.grid(workload, _CANDIDATES[size], _EXAMPLES)
    requests = grid.execution()
    texts = backend.render([request.prompt for request in requests])
    run_peer = partial(peer.generate_until, like=requests[0])
    batch = best_batch_size(run_peer, texts, 16)
    sides = {
        "ours": _cold(backend, backend.generate, requests),
        "peer": partial(run_peer, texts, batch),
    }
    figures, results = _race(backend, peer, sides, repeats)
    ours = grid.verdicts([reply.text for reply in results["ours"]])
    same = mean(a == b for a, b in zip(ours, grid.verdicts(results["peer"]), strict=True))
    agreement = f"{same:.0%} of verdicts"
    return figures | {"requests": len(requests), "batch": batch, "agreement": agreement}


def _per_token(figures: Figures, results: dict[str, Any]) -> Figures:
    """Samples and near-ties differ between the sides, so their rates of writing are compared."""
    ours = sum(r.usage.output_tokens - (r.finish_reason == "end") for r in results["ours"])
    return figures | {
        "requests": len(results["ours"]),
        "speedup": (ours / figures["ours"]) / (results["peer"] / figures["peer"]),
        "agreement": f"wrote {ours} / {results['peer']}",
    }


def generation(workload: str, size: str, repeats: int) -> Figures:
    backend, peer = _open(size), Harness(workloads.model_name(size), DTYPE)
    requests = GENERATIONS[workload]()
    texts = backend.render([request.prompt for request in requests])
    run_peer = partial(peer.generate, like=requests[0])
    batch = best_batch_size(run_peer, texts, len(texts))
    sides = {
        "ours": _cold(backend, backend.generate, requests),
        "peer": partial(run_peer, texts, batch),
    }
    return _per_token(*_race(backend, peer, sides, repeats)) | {"batch": batch}


def llama_cpp(workload: str, repeats: int, program: str, gguf: str) -> Figures:
    """In float32, the fastest unquantised format of a server built without AVX.

    The server keeps its prompt cache between repeats, which can only help it.
    """
    backend, requests = _open("135M", dtype="float32"), GENERATIONS[workload]()
    texts = backend.render([request.prompt for request in requests])

    def seconds_with(slots: int) -> float:
        with llama_server(program, gguf, slots) as generate:
            return timed(partial(generate, texts, requests[0]))[0]

    slots = min((len(texts) // 2, len(texts)), key=seconds_with)
    with llama_server(program, gguf, slots) as generate:
        ours = _cold(backend, backend.generate, requests)
        sides = {"ours": ours, "peer": partial(generate, texts, requests[0])}
        return _per_token(*interleave(sides, repeats)) | {"batch": slots}


def whole_search() -> Figures:
    """One default search, loading and proposing included, against a scaled sample of its grid."""
    with tempfile.TemporaryDirectory() as folder:
        config = CONFIGS / "antonyms.yaml"
        seconds, found = timed(lambda: ape.search(config=config, cache=False, out=Path(folder)))
    examples = read_examples(CONFIGS / "data" / "antonyms.jsonl").examples
    prompts = [candidate.as_prompt() for candidate in found.candidates]
    cells = [prompt.for_example(example) for prompt in prompts for example in examples]
    name = found.model.removeprefix("hf:")
    texts = HFBackend(name).render(random.Random(0).sample(cells, 128))
    run_peer = partial(Harness(name, DTYPE).generate_until, like=GenerateRequest("", **found.call))
    batch = best_batch_size(run_peer, texts, 16)
    scaled = timed(partial(run_peer, texts, batch))[0] * len(cells) / len(texts)
    selection = max(candidate.n for candidate in found.candidates)
    return {
        "ours": seconds,
        "peer": scaled,
        "speedup": scaled / seconds,
        "requests": len(cells),
        "batch": batch,
        "agreement": f"{len(prompts)} x {len(examples)}, scaled from {len(texts)} cells",
        "speedup_on_selection": scaled * selection / len(examples) / seconds,
    }


def memory() -> Figures:
    """Peak resident memory over that of the loaded model, with the default pool."""
    backend = _open("135M")
    small, large = (workloads.grid("zero-shot", 25, n).scoring() for n in (200, 2000))
    backend.score(small[:1])
    process = psutil.Process()
    loaded = process.memory_info().rss
    peaks = {}
    for requests in (small, large):
        backend.engine.forget()
        work = threading.Thread(target=backend.score, args=(requests,))
        work.start()
        peak = 0
        while work.is_alive():
            peak = max(peak, process.memory_info().rss)
            work.join(0.02)
        peaks[f"{len(requests):,}"] = (peak - loaded) / 2**20
    return {"mib": peaks}


def precision() -> Figures:
    """How often bfloat16 picks another winner than float32, over random parts of one grid."""
    candidates, examples, draws = 20, 60, 2000
    grid = workloads.grid("zero-shot", candidates, examples)
    tables = {}
    for dtype in ("float32", "bfloat16"):
        replies = _open("360M", dtype=dtype).generate(grid.execution())
        cells = [grid.verdicts([r.text for r in replies]), [r.draft_logprob for r in replies]]
        tables[dtype] = np.array(cells).reshape(2, candidates, examples)
    exact, rough = tables.values()
    rng = np.random.default_rng(0)
    changed, lost = np.zeros(2), np.zeros(2)
    for _ in range(draws):
        rows = rng.choice(candidates, candidates // 2, replace=False)
        columns = rng.choice(examples, examples // 2, replace=False)
        means = [table[:, rows][:, :, columns].mean(axis=2) for table in (exact, rough)]
        # Accuracy breaks its ties by log-probability, as a search does.
        first, second = ([np.lexsort(m[::-1])[-1], m[1].argmax()] for m in means)
        changed += np.not_equal(first, second)
        accuracy = exact[0, rows].mean(axis=1)
        lost += accuracy[first] - accuracy[second]
    return {
        "verdicts_changed": float((exact[0] != rough[0]).mean()),
        "logprob_gap": float(abs(exact[1] - rough[1]).mean()),
        "winner_changed": (changed / draws).tolist(),
        "accuracy_lost": (lost / draws).tolist(),
    }


def start_up() -> Figures:
    check = "\nfinally:\n import sys; assert 'torch' not in sys.modules"
    programs = {
        "floor": "import typer, pydantic",
        "import": "import ape",
        "help": "from ape.cli.main import main; main()",
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    sides = {
        name: partial(run, [sys.executable, "-c", f"try:\n {code}{check}", "--help"])
        for name, code in programs.items()
    }
    return interleave(sides, 9)[0]
