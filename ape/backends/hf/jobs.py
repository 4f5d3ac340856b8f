"""A request as the engine sees it: tokens to run, and what to read from the logits."""

import math
import secrets
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ape.backends.hf.guessing import Guesser, Odds
from ape.core.replies import Failure, FinishReason, Generation, Likelihood, Usage, cut_at_stop
from ape.core.requests import Decoding, Shaping, StopRule

Decode = Callable[[Sequence[int]], str]

NOT_A_NUMBER = -1
"""Stands for the chosen token when the logits hold a NaN."""

_OVERFLOW = Failure("the model's logits were not numbers. Try the option dtype=float32.")
_PARTIAL_CHARACTER = "\ufffd"


class Shape(NamedTuple):
    """How a distribution is reshaped. The default leaves it alone."""

    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0

    @classmethod
    def of(cls, shaping: Shaping) -> "Shape":
        if shaping.temperature == 0:
            return cls(top_k=1)
        return cls(shaping.temperature or 1.0, shaping.top_p, shaping.top_k)


class Sampler(NamedTuple):
    """What lies behind a choice of token that is more than an argmax."""

    settings: Decoding
    seed: int
    tokens: Sequence[int]
    reply_start: int

    def rng(self) -> np.random.Generator:
        """A stream for this position alone, so that drafts and repeated steps change no draw."""
        return np.random.default_rng((self.seed, len(self.tokens) - self.reply_start))


class Ask(NamedTuple):
    """What a job wants from the logits at one position."""

    targets: tuple[int, ...] = ()
    """The tokens whose joint log-probability is wanted."""
    shape: Shape = Shape()
    choose: bool = False
    """Whether to choose the next token: by `sampler`, or else the likeliest."""
    sampler: Sampler | None = None


class Job(ABC):
    """Wants the logits at each position of `tokens` from `cursor` on, in order.

    Reading the last one either sets `reply` or changes `tokens` from some position on, which
    `cursor` then names.
    """

    __slots__ = ("cursor", "limit", "reply", "source", "tokens")

    def __init__(self, tokens: Sequence[int], cursor: int, source: Sequence[int]) -> None:
        self.tokens = array("i", tokens)
        self.cursor = cursor
        self.source = array("i", source)
        """The encoder's input, if there is an encoder."""
        self.limit = len(self.tokens)
        """The most tokens that it will ever hold."""
        self.reply: Generation | Likelihood | Failure | None = None

    @abstractmethod
    def ask(self, position: int) -> Ask: ...

    @abstractmethod
    def observe(self, logprob: float, token: int) -> None:
        """Take the answer to the ask at `cursor`."""

    def guess(self, odds: Odds, least_odds: float) -> None:  # noqa: B027 (a score has no use for it)
        """Add to `tokens` what is likely to come next, for an engine that can take it back."""


class ScoreJob(Job):
    """Sums the log-probabilities of `continuation`, then of any one of `end_tokens`."""

    __slots__ = ("_billed", "_logprob", "_shape", "_start", "_tail")

    def __init__(
        self,
        prompt: Sequence[int],
        continuation: Sequence[int],
        shape: Shape,
        end_tokens: tuple[int, ...] = (),
        source: Sequence[int] = (),
    ) -> None:
        whole = [*prompt, *continuation]
        # Nothing is read after the last scored token, so it is never run.
        super().__init__(whole if end_tokens else whole[:-1], len(prompt) - 1, source)
        self._tail = end_tokens or (whole[-1],)
        self._start = self.cursor
        self._shape = shape
        self._logprob = 0.0
        self._billed = len(source) + len(continuation) if source else len(whole)
        if not (continuation or end_tokens):
            self._finish()

    def ask(self, position: int) -> Ask:
        last = position + 1 == len(self.tokens)
        return Ask(self._tail if last else (self.tokens[position + 1],), self._shape)

    def observe(self, logprob: float, token: int) -> None:
        self._logprob += logprob
        self.cursor += 1
        if self.cursor == len(self.tokens):
            self._finish()

    def _finish(self) -> None:
        scored = Likelihood(self._logprob, self.cursor - self._start, Usage(1, self._billed))
        self.reply = _OVERFLOW if math.isnan(self._logprob) else scored


class GenerateJob(Job):
    """Writes a reply. A draft is scored in the first pass. It and any later guess are kept as far
    as the model agrees."""

    __slots__ = (
        "_chosen",
        "_decode",
        "_draft",
        "_draft_logprob",
        "_draft_start",
        "_end_tokens",
        "_guesser",
        "_hints",
        "_max_tokens",
        "_rule",
        "_seed",
        "_settings",
        "_shown",
        "_start",
        "_text",
        "_window",
    )

    def __init__(
        self,
        prompt: Sequence[int],
        settings: Decoding,
        max_tokens: int,
        end_tokens: frozenset[int],
        decode: Decode,
        draft: Sequence[int] = (),
        rule: StopRule | None = None,
        source: Sequence[int] = (),
        hints: Sequence[Sequence[int]] = (),
    ) -> None:
        # The draft's last token is run only if the reply gets that far.
        super().__init__([*prompt, *draft[:-1]], len(prompt) - 1, source)
        self.limit = max(self.limit, len(prompt) + max_tokens - 1)
        self._start = self._shown = self._window = self._draft_start = len(prompt)
        self._settings, self._max_tokens, self._end_tokens = settings, max_tokens, end_tokens
        self._decode, self._rule = decode, rule
        self._draft = tuple(draft)
        self._draft_logprob = 0.0 if draft else None
        self._chosen: tuple[int, ...] = ()
        self._hints = hints
        self._guesser: Guesser | None = None
        self._text = ""
        self._seed = None
        if settings.temperature or is_penalised(settings):
            self._seed = secrets.randbits(64) if settings.seed is None else settings.seed % 2**64

    def ask(self, position: int) -> Ask:
        sampler = None
        if self._seed is not None:
            sampler = Sampler(self._settings, self._seed, self.tokens[: position + 1], self._start)
        at = position + 1 - self._start
        return Ask(self._draft[at : at + 1] * self._is_scoring, choose=True, sampler=sampler)

    @property
    def _is_scoring(self) -> bool:
        return self._draft_logprob is not None and self._draft_start == self._start

    def guess(self, odds: Odds, least_odds: float) -> None:
        if self._guesser is None:
            prompt, is_sampled = self.tokens[: self._start], bool(self._settings.temperature)
            self._guesser = Guesser(odds, prompt, self._hints, is_sampled)
        room = self._start + self._max_tokens - 1 - len(self.tokens)
        if not self._draft and (guess := self._guesser.guess(least_odds, room)):
            self._draft, self._draft_start = tuple(guess), len(self.tokens)
            self.tokens.extend(guess)

    def observe(self, logprob: float, token: int) -> None:
        if not self._draft:
            self._append(token)
            return
        at = self.cursor + 1 - self._draft_start
        if self._is_scoring:
            self._draft_logprob = (self._draft_logprob or 0.0) + logprob
        on_draft = len(self._chosen) == at and self._chosen[-1:] == self._draft[at - 1 : at]
        if at == 0 or on_draft:
            self._chosen += (token,)
        self.cursor += 1
        if self.cursor == len(self.tokens):
            agreed, self._draft, self._chosen = self._chosen, (), ()
            del self.tokens[self._draft_start :]
            for chosen in agreed:
                if self.reply is None:
                    self._append(chosen)

    def _append(self, token: int) -> None:
        if token == NOT_A_NUMBER:
            self.reply = _OVERFLOW
            return
        if self._guesser:
            self._guesser.note(token)
        if token in self._end_tokens:
            self._finish("end")
        else:
            self.cursor = len(self.tokens)
            self.tokens.append(token)
            if reason := self._reason_to_finish():
                self._finish(reason)

    def _reason_to_finish(self) -> FinishReason | None:
        stops = self._settings.stop
        fresh = self._read_on() if stops or self._rule else ""
        if fresh and stops:
            recent = self._text[-len(fresh) - max(map(len, stops)) :] + fresh
            if any(stop in recent for stop in stops):
                return "stop"
        if len(self.tokens) - self._start >= self._max_tokens:
            return "length"
        text = self._text + fresh.rstrip(_PARTIAL_CHARACTER)
        if not fresh.endswith(_PARTIAL_CHARACTER) and fresh:
            self._text, self._window, self._shown = text, self._shown, len(self.tokens)
        if self._rule and fresh and self._rule.settled(_before_partial_stop(text, stops)):
            return "settled"
        return None

    def _read_on(self) -> str:
        """The text of the tokens that `_text` does not yet cover.

        Decoders treat a first token specially, so the tokens just before are decoded with them.
        """
        if self._window == self._shown:
            self._window = self._context_start()
        before = self._decode(self.tokens[self._window : self._shown])
        return self._decode(self.tokens[self._window :])[len(before) :]

    def _context_start(self) -> int:
        """Where the prompt's last whole character starts: at most four byte tokens back."""
        for start in range(self._start - 1, max(self._start - 5, -1), -1):
            if not self._decode(self.tokens[start : self._start]).startswith(_PARTIAL_CHARACTER):
                break
        return start

    def _finish(self, reason: FinishReason) -> None:
        text = self._text + self._read_on()
        text = cut_at_stop(text, self._settings.stop)[0]
        if reason == "settled":
            text = _before_partial_stop(text.rstrip(_PARTIAL_CHARACTER), self._settings.stop)
        written = len(self.tokens) - self._start + (reason == "end")
        usage = Usage(1, len(self.source) or self._start, written)
        self.reply, self._guesser = Generation(text, reason, usage, self._draft_logprob), None


def is_penalised(settings: Decoding) -> bool:
    return bool(
        settings.repetition_penalty != 1 or settings.frequency_penalty or settings.presence_penalty
    )


def _before_partial_stop(text: str, stops: Sequence[str]) -> str:
    """`text` without an ending that may yet grow into a stop sequence and be cut off."""
    held = (n for stop in stops for n in range(1, len(stop)) if text.endswith(stop[:n]))
    return text[: len(text) - max(held, default=0)]
