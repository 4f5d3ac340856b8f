"""Reshaping a next-token distribution, and drawing from it. Logits here are float32."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ape.backends.hf.jobs import NOT_A_NUMBER, Sampler, Shape

_BUCKET = 256


def penalise(logits: Tensor, sampler: Sampler) -> None:
    """Lower one row in place.

    The repetition penalty counts the prompt, as in transformers. The frequency and presence
    penalties count the reply alone, as in OpenAI's API.
    """
    settings = sampler.settings
    tokens = torch.from_numpy(np.array(sampler.tokens, np.int64)).to(logits.device)
    if (penalty := settings.repetition_penalty) != 1:
        seen = logits[tokens]
        logits[tokens] = torch.where(seen < 0, seen * penalty, seen / penalty)
    written, counts = tokens[sampler.reply_start :].unique(return_counts=True)
    logits[written] -= counts * settings.frequency_penalty + settings.presence_penalty


def reshape(logits: Tensor, shape: Shape) -> Tensor:
    """Apply temperature, top-k and top-p, in that order. Ties with the last token kept stay in."""
    if shape.temperature != 1:
        # From the maximum down, so that a tiny temperature cannot overflow.
        logits = (logits - logits.amax(-1, keepdim=True)).div_(max(shape.temperature, 1e-30))
    if 0 < shape.top_k < logits.shape[1]:
        logits = logits.masked_fill(logits < logits.topk(shape.top_k).values[:, -1:], -torch.inf)
    if shape.top_p < 1:
        probabilities = logits.softmax(-1)
        floor = _least_in_nucleus(probabilities, shape.top_p)
        logits = logits.masked_fill(probabilities < floor, -torch.inf)
    return logits


def _least_in_nucleus(probabilities: Tensor, top_p: float, count: int = 64) -> Tensor:
    """Sorts only as far as it must: a nucleus is seldom more than a few dozen tokens."""
    count = min(count, probabilities.shape[1])
    top = probabilities.topk(count).values
    inside = (top.cumsum(-1) < top_p).sum(-1, keepdim=True)
    floor = top.gather(1, inside.clamp(max=count - 1))
    if count < probabilities.shape[1] and (wider := inside[:, 0] == count).any():
        floor[wider] = _least_in_nucleus(probabilities[wider], top_p, count * 16)
    return floor


def likeliest(logits: Tensor) -> list[int]:
    # On the CPU numpy's argmax is vectorised, and torch's is not.
    best = torch.from_numpy(logits.numpy().argmax(-1)) if logits.is_cpu else logits.argmax(-1)
    broken = logits.gather(1, best[:, None])[:, 0].isnan()
    return best.masked_fill(broken, NOT_A_NUMBER).tolist()


def draw(logits: Tensor, shape: Shape, rngs: Sequence[np.random.Generator]) -> list[int]:
    """One token a row, each from its own stream.

    Top-p needs no sort: a token drawn from outside the nucleus is struck out, with all that are
    no likelier, and the row draws again.
    """
    weights = reshape(logits, shape._replace(top_p=1.0)).softmax(-1)
    if ragged := -weights.shape[1] % _BUCKET:
        weights = pad(weights, (0, ragged))
    tokens = [NOT_A_NUMBER] * len(rngs)
    pending = list(range(len(rngs)))
    while True:
        drawn = _race(weights, [rngs[row] for row in pending])
        own = weights.gather(1, drawn)
        for row, token in zip(pending, drawn.masked_fill(own.isnan(), NOT_A_NUMBER), strict=True):
            tokens[row] = int(token)
        if shape.top_p == 1:
            return tokens
        weights *= (weights - own).clamp_(min=0).sign_()
        outside = (weights.sum(-1) >= shape.top_p).nonzero()[:, 0]
        if not len(outside):
            return tokens
        weights, pending = weights[outside], [pending[row] for row in outside.tolist()]


def _race(weights: Tensor, rngs: Sequence[np.random.Generator]) -> Tensor:
    """Draw a bucket of tokens, then a token in it, each by an exponential race.

    Two levels need a hundredth of the random numbers. Unlike a search of the running sum, a race
    is not upset by the rounding that differs from one batch to another.
    """
    buckets = weights.view(len(rngs), -1, _BUCKET)
    size = _BUCKET + buckets.shape[1]
    times = np.stack([rng.standard_exponential(size, np.float32) for rng in rngs])
    noise = torch.from_numpy(times).to(weights.device).clamp_(min=1e-30)
    bucket = (buckets.sum(-1) / noise[:, _BUCKET:]).argmax(-1)
    inside = buckets[torch.arange(len(rngs), device=weights.device), bucket]
    return (bucket * _BUCKET + (inside / noise[:, :_BUCKET]).argmax(-1))[:, None]
