"""A deterministic stand-in for a model, for tests.

It knows a few string operations. It performs the one that the instruction names, more or less
reliably by the instruction's wording, and it proposes instructions of which only some fit the
demos. So a good search scores higher on it than a bad one.
"""

import math
import re
import zlib
from collections.abc import Callable, Sequence

from ape.backends.base import Backend, Feature, OnResult, ReplyT
from ape.core.options import Options
from ape.core.replies import FinishReason, Generation, Likelihood, Usage, cut_at_stop
from ape.core.requests import GenerateRequest, ScoreRequest, as_text
from ape.core.seeds import derive_rng

SKILLS: dict[str, Callable[[str], str]] = {
    "backwards": lambda text: text[::-1],
    "first letter": lambda text: text[:1],
    "last letter": lambda text: text[-1:],
    "length": lambda text: str(len(text)),
    "sum": lambda text: str(sum(int(n) for n in re.findall(r"-?\d{1,18}", text))),
    "capitals": str.upper,
}
_VERBS = ("write", "give", "return", "produce", "state", "print", "show", "provide")
_MANNERS = ("", " carefully", " briefly", " at once", " in plain text", " as asked", " exactly")
_PAIR = re.compile(r"^Input: (.*)\n(?:Correct o|O)utput: (.+)$", re.MULTILINE)
_QUESTION = re.compile(r"^Input: (.*)$(?!\n.*utput: .)", re.MULTILINE)
_UNSURE = "I am not sure"


class FakeOptions(Options):
    prefill: bool = True
    """False behaves like a chat API: no begun replies and no log-probabilities."""
    context_tokens: int | None = None


class FakeBackend(Backend):
    name = "fake:"

    def __init__(self, options: FakeOptions | None = None) -> None:
        self._options = options or FakeOptions()
        self.context_tokens = self._options.context_tokens

    def generate(
        self, requests: Sequence[GenerateRequest], on_result: OnResult[Generation] | None = None
    ) -> list[Generation]:
        return _deliver([self._generate(request) for request in requests], on_result)

    def score(
        self, requests: Sequence[ScoreRequest], on_result: OnResult[Likelihood] | None = None
    ) -> list[Likelihood]:
        replies = []
        for request in requests:
            prompt, length = as_text(request.prompt), self.count_tokens(request.continuation)
            usage = Usage(1, self.count_tokens(prompt) + length, 0)
            replies.append(Likelihood(_logprob(prompt, request.continuation), length, usage))
        return _deliver(replies, on_result)

    def supports(self, feature: Feature) -> bool:
        return self._options.prefill and feature in ("score", "prefill", "raw_text")

    def identity(self) -> str:
        return f"fake:1:{self._options.prefill}"

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    def _generate(self, request: GenerateRequest) -> Generation:
        prompt = as_text(request.prompt)
        stream = request.seed or 0 if request.temperature else 0
        asks_for_instruction = "variation" in prompt or (
            _PAIR.search(prompt) and not _QUESTION.search(prompt)
        )
        reply = _propose(prompt, stream) if asks_for_instruction else _answer(prompt, stream)
        text, stopped = cut_at_stop(f" {reply}", request.stop)
        finish: FinishReason = "stop" if stopped else "end"
        if self.count_tokens(text) > request.max_tokens:
            text, finish = text.encode()[: 4 * request.max_tokens].decode(errors="ignore"), "length"
        usage = Usage(1, self.count_tokens(prompt), self.count_tokens(text))
        draft = request.draft if self._options.prefill else None
        return Generation(text, finish, usage, _logprob(prompt, draft) if draft else None)


def _deliver(replies: list[ReplyT], on_result: OnResult[ReplyT] | None) -> list[ReplyT]:
    if on_result:
        for position, reply in enumerate(replies):
            on_result(position, reply)
    return replies


def _luck(text: str) -> float:
    return zlib.crc32(text.encode()) * 2654435761 % 2**32 / 2**32


def _named_skill(text: str) -> str | None:
    return next((name for name in SKILLS if name in text.lower()), None)


def _shown_skill(prompt: str) -> str | None:
    pairs = _PAIR.findall(prompt)
    fits = (name for name, skill in SKILLS.items() if all(skill(a) == b for a, b in pairs))
    return next(fits, None) if pairs else None


def _intent(prompt: str) -> tuple[str, float]:
    """The answer that the prompt asks for, and the chance of giving it."""
    questions = _QUESTION.findall(prompt)
    # With no label, the input is the last line that is not the start of the reply.
    question = questions[-1] if questions else prompt.removesuffix("\nOutput:").rpartition("\n")[2]
    instruction = prompt.partition("Input: ")[0]
    if skill := _named_skill(instruction):
        chance = 1.0 if "exactly" in instruction else 0.4 + 0.4 * _luck(instruction)
        return SKILLS[skill](question), min(chance + (0.1 if _shown_skill(prompt) else 0), 1.0)
    if skill := _shown_skill(prompt):
        return SKILLS[skill](question), 0.3
    return _UNSURE, 0.5


def _answer(prompt: str, stream: int) -> str:
    answer, chance = _intent(prompt)
    return answer if _luck(f"{stream}{prompt}") < chance else _UNSURE


def _logprob(prompt: str, continuation: str) -> float:
    answer, chance = _intent(prompt)
    if continuation.strip() == answer:
        return math.log(0.9 * chance)
    return -6 - len(continuation) / 4 - _luck(prompt + continuation)


def _propose(prompt: str, stream: int) -> str:
    rng = derive_rng(prompt, stream)
    shown = _shown_skill(prompt) if rng.random() < 0.5 else _named_skill(prompt)
    skill = shown or rng.choice(list(SKILLS))
    verb = "" if prompt.endswith(" the") else f"{rng.choice(_VERBS)} the "
    return f"{verb}{skill} of the input{rng.choice(_MANNERS)}."
