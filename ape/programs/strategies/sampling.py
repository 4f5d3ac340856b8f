"""Drawing one answer to a question, directly or by zero-shot chain of thought.

The chain of thought takes two calls, as in Kojima et al. (2022): one reasons, one extracts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.replies import Failure, FinishReason, Generation
from ape.core.requests import GenerateRequest, Message, PromptText
from ape.core.templates import fill, slots
from ape.programs.base import Advance, Job
from ape.programs.direct import DirectProgram
from ape.programs.strategies.options import StrategyOptions
from ape.programs.task import ASK_FOR_ANSWER, Task
from ape.programs.token_limits import CEILING, Call, Reply

DEFAULT_TEMPERATURE = 0.7


@dataclass(frozen=True, slots=True)
class Sample:
    prompt: PromptText
    """What the first call was sent."""
    max_tokens: int
    """The first call's limit."""
    answer: Generation
    reasoning: Generation | None = None

    @property
    def whole(self) -> Generation:
        """The reasoning and the answer as one reply, which ended badly if either did."""
        if self.reasoning is None:
            return self.answer
        finish: FinishReason = self.reasoning.finish_reason
        if finish in ("end", "stop"):
            finish = self.answer.finish_reason
        text = f"{self.reasoning.text}\n{self.answer.text}"
        return Generation(text, finish, self.reasoning.usage + self.answer.usage)


class AnswerSampler:
    def __init__(self, task: Task, options: StrategyOptions) -> None:
        self._task, self._options = task, options
        self._sampling = _sampling(task, options) if options.draws_several else {}

    @property
    def is_random(self) -> bool:
        return bool(self._sampling or self._task.call.get("temperature"))

    @property
    def may_raise_limit(self) -> bool:
        """Whether the first call's token limit is APE's own, and so grows for a reply it cuts."""
        if self._options.reasons:
            return "reasoning_tokens" not in self._options.model_fields_set
        return "max_tokens" not in self._task.call

    def decoding(self, prompt: Prompt, example: Example | None = None) -> dict[str, Any]:
        """The call settings in force."""
        return self._task.decoding(prompt, example) | self._sampling

    def draw(self, draws: Sequence[tuple[Job, int]], advance: Advance) -> list[Sample | Failure]:
        """One sample for each job and seed, in one batch a stage."""
        task, options = self._task, self._options
        jobs = [job for job, _ in draws]
        requests = [self.first_request(job, seed) for job, seed in draws]
        pairs = [(request, prompt) for request, (prompt, _) in zip(requests, jobs, strict=True)]
        if options.reasons:
            ceiling = CEILING if self.may_raise_limit else 0
            calls = [Call(request, ("reasoning", prompt), ceiling) for request, prompt in pairs]
            return self._extract(jobs, requests, task.limits.generate(calls, advance))
        if self.is_random:
            calls = [Call(request, prompt, task.ceiling(prompt)) for request, prompt in pairs]
            replies = task.limits.generate(calls, advance)
        else:  # The very requests of a direct call, so that the two share cached replies.
            replies = DirectProgram(task).answer(jobs, full=True, advance=advance)
        return [
            reply if isinstance(reply, Failure) else Sample(request.prompt, limit, reply)
            for request, (reply, limit) in zip(requests, replies, strict=True)
        ]

    def first_request(self, job: Job, seed: int | None) -> GenerateRequest:
        (prompt, example), options = job, self._options
        decoding = self.decoding(prompt, example)
        if options.reasons:
            prompt = self._reasoning_prompt(prompt)
            decoding |= {"max_tokens": options.reasoning_tokens, "stop": options.reasoning_stop}
        seed = seed if self.is_random else None
        return GenerateRequest(prompt.for_example(example), seed=seed, **decoding)

    def _extract(
        self, jobs: Sequence[Job], firsts: Sequence[GenerateRequest], chains: Sequence[Reply]
    ) -> list[Sample | Failure]:
        task = self._task
        calls = [
            Call(self._answer_request(prompt, first.prompt, chain), prompt, task.ceiling(prompt))
            for (prompt, _), first, (chain, _) in zip(jobs, firsts, chains, strict=True)
            if isinstance(chain, Generation)
        ]
        answers = iter(task.limits.generate(calls))

        def sample(first: GenerateRequest, chain: Generation, limit: int) -> Sample | Failure:
            answer = next(answers).result
            if isinstance(answer, Failure):
                return answer
            return Sample(first.prompt, limit, _tidy(answer), chain)

        return [
            chain if isinstance(chain, Failure) else sample(first, chain, limit)
            for first, (chain, limit) in zip(firsts, chains, strict=True)
        ]

    def _reasoning_prompt(self, prompt: Prompt) -> Prompt:
        trigger = fill(self._options.trigger, {"instruction": prompt.instruction})
        if slots(self._options.trigger):  # The instruction moves there.
            others = tuple(turn for turn in prompt.turns if turn.role != "system")
            prompt = replace(prompt, instruction="", turns=others)
        return replace(prompt, layout=with_trigger(prompt.layout, trigger, self._task))

    def _answer_request(
        self, prompt: Prompt, sent: PromptText, reasoning: Generation
    ) -> GenerateRequest:
        """Greedy and with no penalties, since its job is to repeat what the reasoning found."""
        trigger = self._options.answer_trigger.rstrip(" ")
        sent = _extend(sent, "assistant", reasoning.text.rstrip())
        if isinstance(sent, str) or self._task.backend.supports("prefill"):
            sent = _extend(sent, "assistant", trigger)
        else:
            sent = _extend(
                sent, "user", f'Reply with only the answer that follows "{trigger.strip()}".'
            )
        decoding = self._task.decoding(prompt)
        return GenerateRequest(sent, max_tokens=decoding["max_tokens"], stop=decoding["stop"])


def with_trigger(layout: Layout, trigger: str, task: Task) -> Layout:
    """The layout of a reply that reasons: the trigger begins it, or else ends the question."""
    ending = layout.ending.removesuffix(ASK_FOR_ANSWER)
    if layout.chat and not task.backend.supports("prefill"):
        return replace(layout, ending=f"{ending}\n\n{trigger}".rstrip())
    # After the default "Output:", a model takes the trigger for its answer and stops.
    start = "" if layout.reply_start == Layout.reply_start else layout.reply_start
    return replace(layout, ending=ending, reply_start=f"{start.rstrip()} {trigger}".strip())


def _sampling(task: Task, options: StrategyOptions) -> dict[str, Any]:
    temperature = options.temperature or task.call.get("temperature")
    if temperature == 0:
        raise InputError(
            f"At temperature 0 all samples of {options.name} would be the same. "
            "Raise call.temperature, or give the strategy a temperature of its own."
        )
    if temperature is None:
        return {"temperature": DEFAULT_TEMPERATURE, "optional": ("temperature",)}
    return {"temperature": temperature}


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
