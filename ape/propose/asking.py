"""Sending meta-prompts to the proposer, and collecting the new instructions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ape.backends.base import Backend
from ape.core.examples import Example
from ape.core.replies import Failure, Generation, Usage
from ape.core.requests import GenerateRequest, InfillRequest, Message
from ape.core.seeds import derive_seed
from ape.core.templates import fill
from ape.core.text import split_sentences
from ape.propose.cleaning import clean_proposal, duplicate_key
from ape.propose.meta_prompts import Wording
from ape.propose.options import ProposeOptions
from ape.score.task import estimate_call

_ASK_FOR_INSTRUCTION = (
    "Reply with the instruction only, worded as an order to someone who will see just one new "
    "input and must answer in the same form."
)
_BEGUN_TOKENS, _FREE_TOKENS = 48, 400
_TYPICAL_BEGUN_TOKENS, _TYPICAL_FREE_TOKENS = 15, 25
_GAP = "\0gap\0"


class Proposal(NamedTuple):
    instruction: str
    origin: str


@dataclass(frozen=True)
class Ask:
    """One sample to draw from the proposer."""

    wording: Wording
    values: Mapping[str, str]
    """For the template's slots. If {instruction} is left without a value, it is the gap."""
    shown: Sequence[Example]
    origin: str
    stream: str = ""
    """Names the sample's random stream within the search."""

    def sample(self, stream: str) -> "Ask":
        return replace(self, stream=stream)

    @property
    def has_gap(self) -> bool:
        return "{instruction}" in self.wording.template and "instruction" not in self.values


@dataclass(frozen=True)
class FirstSentence:
    """The stop rule of a one-sentence proposal."""

    def settled(self, text: str) -> bool:
        # A full stop at the very end may yet turn out to be part of "e.g." or "3.14".
        return bool(split_sentences(f"{text}x")[0])


class Proposer:
    def __init__(
        self,
        backend: Backend,
        options: ProposeOptions,
        seed: int,
        description: str = "",
        labels: Sequence[str] = (),
    ) -> None:
        """The task's description and labels go before every meta-prompt."""
        self.backend, self.options, self.seed = backend, options, seed
        self._labels = labels if options.list_labels else ()
        known = f"The output is always one of: {', '.join(labels)}." if self._labels else ""
        self._about = f"{description}\n{known}".strip()
        self._begins_replies = backend.supports("prefill")
        self.max_tokens = options.max_tokens or (
            _BEGUN_TOKENS if self._begins_replies else _FREE_TOKENS
        )
        # What a model adds to a sentence that was begun for it is mostly commentary.
        self._one_sentence = self._begins_replies and options.max_tokens is None
        self.typical_tokens = min(
            self.max_tokens, _TYPICAL_BEGUN_TOKENS if self._begins_replies else _TYPICAL_FREE_TOKENS
        )

    def ask(self, asks: Sequence[Ask], advance: Callable[..., None]) -> list[Generation | Failure]:
        gaps = [self._infill_request(ask) for ask in asks if ask.has_gap]
        prompts = [self._generate_request(ask) for ask in asks if not ask.has_gap]
        filled = iter(self.backend.infill(gaps, advance) if gaps else ())
        completed = iter(self.backend.generate(prompts, advance) if prompts else ())
        return [next(filled if ask.has_gap else completed) for ask in asks]

    def read(self, ask: Ask, reply: Generation) -> Proposal | None:
        if reply.finish_reason == "refusal":
            return None
        text = reply.text
        if self._one_sentence:
            text = next(iter(split_sentences(text)[0]), text)
        if self._begins_replies and ask.wording.reply_start.endswith('"') and text.count('"') % 2:
            text = text.rpartition('"')[0]  # The begun quotation ends here.
        instruction = clean_proposal(
            text,
            cut_off=reply.finish_reason == "length",
            shown=ask.shown,
            lead=ask.wording.lead if ask.has_gap or self._begins_replies else "",
        )
        if instruction is None:
            return None
        # The list helps where labels are arbitrary and distracts where they are not, so both race.
        lists_labels = derive_seed(ask.origin, ask.stream) % 3 > 0
        return Proposal(self.with_labels(instruction) if lists_labels else instruction, ask.origin)

    def with_labels(self, instruction: str) -> str:
        """The target sees no examples, so only the instruction can tell it the labels."""
        named = f" {duplicate_key(instruction)} "
        if all(f" {duplicate_key(label)} " in named for label in self._labels):
            return instruction
        stop = "." if instruction[-1].isalnum() else ""
        return f"{instruction}{stop} Answer with one of: {', '.join(self._labels)}."

    def estimate(self, ask: Ask) -> Usage:
        return estimate_call(self.backend, self._generate_request(ask).prompt, self.typical_tokens)

    def fits(self, ask: Ask) -> bool:
        limit = self.backend.context_tokens
        # A gap that is asked for through a prompt brings a few more words with it.
        reply = self.max_tokens + (64 if ask.has_gap else 0)
        return limit is None or self.estimate(ask).input_tokens + reply <= limit

    def _text(self, ask: Ask) -> str:
        text = fill(ask.wording.template, {"instruction": _GAP, **ask.values})
        return f"{self._about}\n\n{text}" if self._about else text

    def _generate_request(self, ask: Ask) -> GenerateRequest:
        text, start = self._text(ask), ask.wording.reply_start
        if not self._begins_replies:
            chat = [Message("user", f"{text}\n\n{_ASK_FOR_INSTRUCTION}")]
        else:
            chat = [Message("user", text), Message("assistant", start.rstrip() or "Instruction:")]
        rule = FirstSentence() if self._one_sentence else None
        return GenerateRequest(tuple(chat), stop_rule=rule, **self._decoding(ask))

    def _infill_request(self, ask: Ask) -> InfillRequest:
        prefix, _, suffix = self._text(ask).partition(_GAP)
        # After a colon a chat model often starts a new line, so a line break cannot end the gap.
        unstopped: dict[str, Any] = {"stop": ()} if prefix.rstrip().endswith(":") else {}
        return InfillRequest(prefix, suffix, **self._decoding(ask) | unstopped)

    def _decoding(self, ask: Ask) -> dict[str, Any]:
        sampling = {"temperature": self.options.temperature, "top_p": self.options.top_p}
        return {
            **sampling,
            "optional": tuple(sorted(sampling.keys() - self.options.model_fields_set)),
            "max_tokens": self.max_tokens,
            "stop": ("\n",) if self._one_sentence else (),
            "seed": derive_seed(self.seed, ask.origin, ask.stream),
        }
