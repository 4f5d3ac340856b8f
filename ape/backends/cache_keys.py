"""The key that a request is cached under. Users' caches depend on every byte of this encoding."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from ape.core.requests import GenerateRequest, ScoreRequest

_SHAPING = ("temperature", "top_p", "top_k")
_PENALTIES = ("repetition_penalty", "frequency_penalty", "presence_penalty")
_DECODING = (*_SHAPING, *_PENALTIES, "max_tokens", "stop", "seed", "optional")
_FROZEN = {
    "GenerateRequest": ("ape.core.requests", (*_DECODING, "prompt", "draft", "stop_rule")),
    "InfillRequest": ("ape.core.requests", (*_DECODING, "prefix", "suffix")),
    "ScoreRequest": ("ape.core.requests", (*_SHAPING, "prompt", "continuation", "end_of_turn")),
    "Settled": ("ape.score.text_metrics", ("metric", "answers", "choices")),
    "FirstSentence": ("ape.propose.asking", ()),
}
"""Each class's module and fields in version 1 of the cache, wherever the class lives now."""


def cache_key(identity: str | None, request: object) -> bytes:
    """A hash of the model's identity and of the request."""
    # Version 1 summed too few of a server's tokens where it had split a character.
    is_split = isinstance(request, ScoreRequest) and not request.continuation.isascii()
    revised = [2] * (is_split and str(identity).startswith('["openai"'))
    revised += [3] * lacks_logprob(identity, request)
    return hashlib.sha256(_ENCODER.encode([identity, request, *revised]).encode()).digest()


def lacks_logprob(identity: str | None, request: object) -> bool:
    """Whether the reply lacks what the same request would get if it had its draft scored."""
    is_unscored = (
        isinstance(request, GenerateRequest) and request.draft and not request.scores_draft
    )
    return bool(is_unscored) and str(identity).startswith('["hf"')


@cache
def _encoding(kind: type) -> tuple[str, tuple[str, ...], dict[str, Any]]:
    """The module to write, the fields that always count, and the defaults of the others."""
    names = tuple(field.name for field in fields(kind))
    is_ours = kind.__module__.startswith("ape.") and kind.__qualname__ in _FROZEN
    module, always = _FROZEN[kind.__qualname__] if is_ours else (kind.__module__, names)
    newer = (f for f in fields(kind) if f.name not in always and f.compare)
    return module, always, {f.name: f.default for f in newer}


def _describe(value: Any) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    kind: type = type(value)
    if not is_dataclass(kind):
        raise TypeError(f"A {kind.__name__} cannot be part of a cache key.")
    module, always, defaults = _encoding(kind)
    # A newer field counts only where it is set, so that adding one empties no cache.
    added = [name for name, default in defaults.items() if getattr(value, name) != default]
    return [module, kind.__qualname__, {name: getattr(value, name) for name in (*always, *added)}]


_ENCODER = json.JSONEncoder(default=_describe, sort_keys=True)
