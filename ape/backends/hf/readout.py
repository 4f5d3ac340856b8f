"""Answers jobs' asks from a pass's logits, many rows at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ape.backends.hf.jobs import NOT_A_NUMBER, Job, Sampler, Shape, is_penalised
from ape.backends.hf.sampling import draw, likeliest, penalise, reshape

Read = tuple[Job, int, int]
"""A job, one of its positions, and the row of logits for it."""

_CPU_CHUNK = 1 << 19
_GPU_CHUNK = 1 << 26
"""How many logits are widened to float32 at once. On a CPU they should stay in its cache."""


def answer_reads(logits: Tensor, reads: Sequence[Read]) -> list[tuple[float, int]]:
    """For each read, the log-probability of its targets and the token chosen."""
    scored: dict[Shape, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    sampled: dict[Shape | None, list[tuple[int, int, Sampler]]] = defaultdict(list)
    greedy: dict[int, list[int]] = defaultdict(list)
    for index, (job, position, row) in enumerate(reads):
        ask = job.ask(position)
        for target in ask.targets:
            scored[ask.shape][row].append((index, target))
        if ask.sampler:
            settings = ask.sampler.settings
            drawn_as = Shape.of(settings) if settings.temperature else None
            sampled[drawn_as].append((index, row, ask.sampler))
        elif ask.choose:
            greedy[row].append(index)

    logprobs = np.full(len(reads), -np.inf)
    for shape, targets in scored.items():
        _add_probabilities(logprobs, logits, shape, targets)
    tokens = [NOT_A_NUMBER] * len(reads)
    rows = list(greedy)
    for part, chunk in _chunks(logits, rows):
        for row, token in zip(rows[part], likeliest(chunk), strict=True):
            for index in greedy[row]:
                tokens[index] = token
    for drawn_as, entries in sampled.items():
        for part, chunk in _chunks(logits, [row for _, row, _ in entries]):
            chosen = _choose(chunk, drawn_as, [sampler for *_, sampler in entries[part]])
            for (index, *_), token in zip(entries[part], chosen, strict=True):
                tokens[index] = token
    return list(zip(logprobs.tolist(), tokens, strict=True))


def _add_probabilities(
    logprobs: np.ndarray, logits: Tensor, shape: Shape, targets: dict[int, list[tuple[int, int]]]
) -> None:
    rows = list(targets)
    for part, chunk in _chunks(logits, rows):
        wanted = [(at, *entry) for at, row in enumerate(rows[part]) for entry in targets[row]]
        places, indices, tokens = map(list, zip(*wanted, strict=True))
        values = reshape(chunk, shape).log_softmax(-1)[places, tokens]
        with np.errstate(invalid="ignore"):  # A NaN becomes the job's failure.
            np.logaddexp.at(logprobs, indices, values.cpu().numpy())


def _choose(logits: Tensor, shape: Shape | None, samplers: Sequence[Sampler]) -> list[int]:
    for row, sampler in enumerate(samplers):
        if is_penalised(sampler.settings):
            penalise(logits[row], sampler)
    return draw(logits, shape, [s.rng() for s in samplers]) if shape else likeliest(logits)


def _chunks(logits: Tensor, rows: list[int]) -> Iterator[tuple[slice, Tensor]]:
    """Float32 copies of `rows`, a few at a time."""
    size = max(2, (_CPU_CHUNK if logits.is_cpu else _GPU_CHUNK) // logits.shape[1])
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        yield part, logits.index_select(0, torch.tensor(rows[part], device=logits.device)).float()
