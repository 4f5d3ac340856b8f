"""One cheap request for each feature that a server may only pretend to have."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ape.backends.base import Feature
from ape.backends.remote.payloads import Payload, echo_payload, text_payload
from ape.backends.remote.reading import read_generation, read_likelihood, shows_reasoning
from ape.backends.remote.wire import Completion
from ape.core.replies import NO_USAGE, Likelihood
from ape.core.requests import GenerateRequest, InfillRequest, Message

_REPEATED = " red house, green tree, blue water,"
_CONTEXT = "List:" + _REPEATED * 2
_LEAST_MEAN_LOGPROB = -8.0
_GAP = InfillRequest("List:", " red green blue" * 33 + " red")
_BEGUN = f"{_CONTEXT} red house, green"
_REPEAT = GenerateRequest(
    (Message("user", f"Write this three times:{_REPEATED}"), Message("assistant", _BEGUN)),
    max_tokens=2,
)
_LONG_DESCRIPTION = " red green blue" * 100
_OBJECT = {"type": "object", "properties": {"reply": {"type": "string"}}, "required": ["reply"]}
_TOOL = {"name": "list", "description": _LONG_DESCRIPTION, "parameters": _OBJECT}


@dataclass(frozen=True)
class Probe:
    question: GenerateRequest | Payload
    """A request is adapted to the model like any other."""
    passed: Callable[[Completion], bool]


def _scored_the_repeat(completion: Completion) -> bool:
    """Any model expects a third repeat. Scores that are off by one position say otherwise."""
    reply = read_likelihood(completion, NO_USAGE, _CONTEXT, _REPEATED)
    return isinstance(reply, Likelihood) and reply.logprob / reply.tokens > _LEAST_MEAN_LOGPROB


def _read_the_suffix(completion: Completion) -> bool:
    """The suffix must count as input, and must not just be joined to the prompt and continued."""
    continued = (completion.choices[0].text or "").startswith(" green")
    return (completion.counts.prompt_tokens or 0) >= len(_GAP.suffix.split()) and not continued


def _kept_to_the_schema(completion: Completion) -> bool:
    """A model that is still reasoning shows nothing either way."""
    text = read_generation(completion, NO_USAGE, (), "").text.strip()
    return text.startswith("{") or (not text and shows_reasoning(completion))


def _read_the_tools(completion: Completion) -> bool:
    read = completion.counts.prompt_tokens
    return read is None or read >= len(_LONG_DESCRIPTION.split())


def _went_on(completion: Completion) -> bool:
    """A model that was shown a closed turn starts afresh, or remarks on it."""
    return read_generation(completion, NO_USAGE, (), _BEGUN).text.lstrip().startswith("tree")


def _greeting(limit: int, **structure: Any) -> GenerateRequest:
    documents: dict[str, Any] = {name: json.dumps(value) for name, value in structure.items()}
    return GenerateRequest("Hi", max_tokens=limit, **documents)


def repeats_begun_replies(completion: Completion) -> bool:
    message = completion.choices[0].message
    return bool(message and (message.content or "").startswith(_BEGUN))


PROBES: dict[Feature, Probe] = {
    "prefill": Probe(_REPEAT, _went_on),
    "score": Probe(echo_payload(_CONTEXT + _REPEATED), _scored_the_repeat),
    "native_infill": Probe(
        text_payload(_GAP, {"max_tokens": 1, "temperature": 0}, chat=False), _read_the_suffix
    ),
    "json_schema": Probe(
        _greeting(8, json_schema={"name": "reply", "schema": _OBJECT}), _kept_to_the_schema
    ),
    "tools": Probe(_greeting(1, tools=[{"type": "function", "function": _TOOL}]), _read_the_tools),
}
