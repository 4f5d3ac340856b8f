"""Drawing one answer to a question, directly or by zero-shot chain of thought.

The chain of thought takes two calls, as in Kojima et al. (2022): one reasons, one extracts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ape.core.errors import InputError
from ape.core.prompts import Layout
from ape.core.replies import Failure, FinishReason, Generation, Usage
from ape.core.requests import GenerateRequest, Message, PromptText
from ape.core.templates import fill, slots
from ape.score.cells import Job
from ape.score.execution import ExecutionScorer
from ape.score.strategies.options import StrategyOptions
from ape.score.task import Task, estimate_call, without_ask_for_answer

DEFAULT_TEMPERATURE = 0.7


@dataclass(frozen=True, slots=True)
class Sample:
    prompt: PromptText
    """What the first call was sent."""
    answer: Generation
    reasoning: Generation | None = None

    @property
    def whole(self) -> Generation:
        """The reasoning and the answer as one reply, which was cut off if either was."""
        if self.reasoning is None:
            return self.answer
        cut_off = self.reasoning.finish_reason == "length"
        finish: FinishReason = "length" if cut_off else self.answer.finish_reason
        text = f"{self.reasoning.text}\n{self.answer.text}"
        return Generation(text, finish, self.reasoning.usage + self.answer.usage)


class Sampler:
    def __init__(self, task: Task, options: StrategyOptions) -> None:
        self._task, self._options = task, options
        self.decoding: dict[str, Any] = dict(task.decoding)
        """The call settings in force."""
        if options.draws_several:
            self._turn_sampling_on()

    @property
    def is_random(self) -> bool:
        return bool(self.decoding.get("temperature"))

    def draw(
        self, draws: Sequence[tuple[Job, int]], advance: Callable[..., None]
    ) -> list[Sample | Failure]:
        """One sample for each job and seed, in one batch a stage."""
        generate = self._task.backend.generate
        requests = [self._first_request(job, seed) for job, seed in draws]
        firsts = generate(requests, advance)
        answered = [
            (request.prompt, reply)
            for request, reply in zip(requests, firsts, strict=True)
            if isinstance(reply, Generation)
        ]
        samples: list[Sample | Failure] = [Sample(*pair) for pair in answered]
        if self._options.reasons:
            answers = generate([self._answer_request(*pair) for pair in answered])
            samples = [
                answer if isinstance(answer, Failure) else Sample(prompt, _tidy(answer), reasoning)
                for (prompt, reasoning), answer in zip(answered, answers, strict=True)
            ]
        drawn = iter(samples)
        return [first if isinstance(first, Failure) else next(drawn) for first in firsts]

    def estimate(self, job: Job) -> tuple[Usage, int]:
        """The cost of one sample, and how many tokens it writes. Reasoning fills its limit."""
        backend = self._task.backend
        prompt = self._first_request(job, 0).prompt
        length = min(backend.count_tokens(job[1].output) + 1, self.decoding["max_tokens"])
        if not self._options.reasons:
            return estimate_call(backend, prompt, length), length
        chain = self._options.reasoning_tokens
        reread = backend.count_tokens(self._answer_request(prompt, Generation("")).prompt) + chain
        extraction = Usage(1, reread, length, backend.cost_usd(reread, length))
        return estimate_call(backend, prompt, chain) + extraction, chain + length

    def _turn_sampling_on(self) -> None:
        temperature = self._options.temperature or self.decoding.get("temperature")
        if temperature == 0:
            raise InputError(
                f"At temperature 0 all samples of {self._options.name} would be the same. "
                "Raise call.temperature, or give the strategy a temperature of its own."
            )
        self.decoding["temperature"] = temperature or DEFAULT_TEMPERATURE
        if temperature is None:
            self.decoding["optional"] = (*self.decoding.get("optional", ()), "temperature")

    @cached_property
    def _can_begin_reply(self) -> bool:
        return self._task.backend.supports("prefill")

    def _first_request(self, job: Job, seed: int) -> GenerateRequest:
        options = self._options
        if options.reasons:
            request = GenerateRequest(
                self._reasoning_prompt(job), seed=seed if self.is_random else None, **self.decoding
            )
            return replace(
                request, max_tokens=options.reasoning_tokens, stop=options.reasoning_stop
            )
        if self.is_random:
            return GenerateRequest(job[0].for_example(job[1]), seed=seed, **self.decoding)
        # The very request of a search's held-out test, so that the two share cached replies.
        return ExecutionScorer(self._task).request(job, full=True)

    def _reasoning_prompt(self, job: Job) -> PromptText:
        prompt, example = job
        layout = prompt.layout
        trigger = fill(self._options.trigger, {"instruction": prompt.instruction})
        if slots(self._options.trigger):
            prompt = replace(prompt, instruction="")
        layout = replace(layout, template=without_ask_for_answer(layout.template))
        if self._can_begin_reply or not layout.chat:
            layout = replace(layout, reply_start=reasoning_start(layout, trigger))
            return replace(prompt, layout=layout).for_example(example)
        chat = replace(prompt, layout=layout).for_example(example)
        return _extend(chat, "user", f"\n\n{trigger}".rstrip())

    def _answer_request(self, prompt: PromptText, reasoning: Generation) -> GenerateRequest:
        """Greedy and with no penalties, since its job is to repeat what the reasoning found."""
        trigger = self._options.answer_trigger.rstrip(" ")
        prompt = _extend(prompt, "assistant", reasoning.text.rstrip())
        if self._can_begin_reply or isinstance(prompt, str):
            prompt = _extend(prompt, "assistant", trigger)
        else:
            ask = f'Reply with only the answer that follows "{trigger.strip()}".'
            prompt = _extend(prompt, "user", ask)
        return GenerateRequest(
            prompt, max_tokens=self.decoding["max_tokens"], stop=self.decoding.get("stop", ())
        )


def reasoning_start(layout: Layout, trigger: str) -> str:
    """How a reply that reasons begins."""
    # After the default "Output:", a model takes the trigger for its answer and stops.
    start = "" if layout.reply_start == Layout.reply_start else layout.reply_start
    return f"{start.rstrip()} {trigger}".strip()


def _tidy(answer: Generation) -> Generation:
    """Models often go on from "the answer is" with a colon, which is no part of the answer."""
    text = answer.text
    return replace(answer, text=text[1:]) if text[:2].rstrip() == ":" else answer


def _extend(prompt: PromptText, role: str, text: str) -> PromptText:
    """The prompt with more text from `role`, in the last turn if that is already its own."""
    if isinstance(prompt, str):
        return prompt + text
    if prompt[-1].role == role:
        return (*prompt[:-1], Message(role, prompt[-1].content + text))
    return (*prompt, Message(role, text))
