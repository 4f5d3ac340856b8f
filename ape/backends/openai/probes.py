"""One cheap request for each feature that a server may only pretend to have."""

from collections.abc import Callable
from dataclasses import dataclass

from ape.backends.base import Feature
from ape.backends.openai.payloads import Payload, echo_payload, text_payload
from ape.backends.openai.reading import read_likelihood
from ape.backends.openai.wire import Completion
from ape.core.replies import NO_USAGE, Likelihood
from ape.core.requests import InfillRequest

_REPEATED = " red house, green tree, blue water,"
_CONTEXT = "List:" + _REPEATED * 2
_LEAST_MEAN_LOGPROB = -8.0
_GAP = InfillRequest("List:", " red green blue" * 33 + " red")


@dataclass(frozen=True)
class Probe:
    payload: Payload
    passed: Callable[[Completion], bool]


def _scored_the_repeat(completion: Completion) -> bool:
    """Any model expects a third repeat. Scores that are off by one position say otherwise."""
    reply = read_likelihood(completion, NO_USAGE, _CONTEXT, _REPEATED)
    return isinstance(reply, Likelihood) and reply.logprob / reply.tokens > _LEAST_MEAN_LOGPROB


def _read_the_suffix(completion: Completion) -> bool:
    """The suffix must count as input, and must not just be joined to the prompt and continued."""
    continued = (completion.choices[0].text or "").startswith(" green")
    return (completion.counts.prompt_tokens or 0) >= len(_GAP.suffix.split()) and not continued


PROBES: dict[Feature, Probe] = {
    "score": Probe(echo_payload(_CONTEXT + _REPEATED), _scored_the_repeat),
    "native_infill": Probe(
        text_payload(_GAP, {"max_tokens": 1, "temperature": 0}, chat=False), _read_the_suffix
    ),
}
