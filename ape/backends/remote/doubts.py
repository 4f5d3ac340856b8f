"""Signs that a server silently did something other than it was asked."""

from collections import defaultdict
from collections.abc import Sequence

from ape.backends.remote.wire import Completion
from ape.core.replies import Failure, Generation
from ape.core.requests import GenerateRequest, PromptText

_SMALLEST_CONTEXT_TOKENS = 512
_WARM, _FEWEST_WORDS, _FEWEST_REPEATS = 0.5, 4, 12


def cut_prompt(completion: Completion, text: str) -> Failure | None:
    """Ollama cuts a long prompt without a word. A whole one has at least a token for each word."""
    read = completion.counts.prompt_tokens or 0
    if _SMALLEST_CONTEXT_TOKENS <= read < len(text.split()):
        reason = f"the server cut the prompt to {read:,} tokens; raise its context length"
        return Failure(reason, prompt_at_fault=True)
    return None


def ignores_temperature(
    requests: Sequence[GenerateRequest], replies: Sequence[Generation | Failure]
) -> bool:
    """Whether many samples, each of a sentence or more, never differed."""
    samples = defaultdict[PromptText, dict[int | None, str]](dict)
    for request, reply in zip(requests, replies, strict=True):
        if (request.temperature or 0) >= _WARM and isinstance(reply, Generation):
            samples[request.prompt][request.seed] = reply.text
    groups = [list(own.values()) for own in samples.values()]
    repeats = sum(len(own) - 1 for own in groups if len(own[0].split()) >= _FEWEST_WORDS)
    return repeats >= _FEWEST_REPEATS and all(len(set(own)) == 1 for own in groups)
