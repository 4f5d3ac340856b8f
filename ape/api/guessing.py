"""What calls are likely to cost, from their text alone."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from ape.backends.ledger import most_prompt_tokens
from ape.config.search import SearchConfig
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import NO_USAGE, Usage, total_usage
from ape.core.requests import GenerateRequest, PromptText, as_text
from ape.optimize.problem import Guesses, Method, Problem
from ape.programs.functions.program import UserProgram
from ape.programs.task import Task
from ape.score.judge import JudgeMetric

_SAMPLE = 200
_JUDGE_QUESTION_TOKENS, _JUDGE_REPLY_TOKENS = 130, 30


@dataclass(frozen=True)
class Guesser:
    config: SearchConfig
    problem: Problem
    method: Method
    chatter: int = 0
    """Tokens that a reply to the user's own call has besides its answer. Others have a tenth."""
    chain_share: float = 0.6
    """How much of its first limit a chain of thought takes."""
    proposal_tokens: int = 25

    def guesses(self) -> Guesses:
        task, baseline = self.problem.task, self.problem.baseline
        longest = max(self.problem.splits.test, key=lambda example: len(example.input))
        text = baseline.instruction + longest.input
        prompt = text if baseline.named else baseline.for_example(longest)
        request = GenerateRequest(prompt, **task.decoding(baseline))
        sent = task.backend.describe(request)
        limit = sent.get("max_completion_tokens") or sent["max_tokens"]
        worst = task.backend.usual_usage(2 * most_prompt_tokens(request.prompt), limit)
        return Guesses(self.racing, self.testing, self.grading, self.proposal, worst)

    def racing(self, prompt: Prompt) -> Usage:
        if not self.problem.ranks_by_probability:
            return self.testing(prompt)
        backend = self.problem.task.backend
        scored = self._chain_tokens if self.config.find == "trigger" else self._answer_tokens
        labels = len(self._typical.choices) if self.config.scorer == "labels" else 1
        return backend.usual_usage(self._read(prompt) + scored, 0) * max(labels, 1)

    def testing(self, prompt: Prompt) -> Usage:
        if isinstance(tester := self.problem.tester, UserProgram):
            steps = (self._step(tester.code.steps[one.name], one.written) for one in prompt.named)
            return total_usage(steps) + self.grading
        task, strategy, read = self.problem.task, self.config.strategy, self._read(prompt)
        shared = read - task.backend.count_tokens(self._typical.input)
        is_free = not (prompt.begins_reply or prompt.layout.ending)
        written = self._answer_tokens + (self.chatter if is_free else self.chatter // 10)
        written = min(written, task.call.get("max_tokens", written))
        sample = NO_USAGE
        if strategy.reasons:
            sample = task.backend.usual_usage(read, self._chain_tokens)
            read += self._chain_tokens + task.backend.count_tokens(strategy.answer_trigger)
        sample += task.backend.usual_usage(read, written, 0 if prompt.layout.nearest else shared)
        if strategy.name == "best_of_n" and strategy.verifier in ("likelihood", "judge"):
            sample += task.backend.usual_usage(read + written, 0)
        return sample * (strategy.n if strategy.draws_several else 1) + self.grading

    def _step(self, task: Task, written: PromptText) -> Usage:
        """Only a run can tell what a program passes to a prompt, and how often."""
        read = task.backend.count_tokens(as_text(written) + self._typical.input) + self.chatter // 2
        reply = self._answer_tokens + self.chatter
        reply = min(reply, task.call.get("max_tokens", reply))
        return task.backend.usual_usage(read, reply, task.backend.count_tokens(as_text(written)))

    @cached_property
    def grading(self) -> Usage:
        metric = self.problem.task.metric
        if not isinstance(metric, JudgeMetric):
            return NO_USAGE
        quoted = metric.backend.count_tokens(self._typical.input + metric.rubric)
        read = _JUDGE_QUESTION_TOKENS + quoted + 2 * self._answer_tokens + self.chatter // 10
        return metric.backend.usual_usage(read, _JUDGE_REPLY_TOKENS)

    @cached_property
    def proposal(self) -> Usage:
        writer, count = self.method.writer, self.method.induction.wanted
        briefs = self.method.induction.briefs(range(min(count, 40)), count, writer.options.demos)
        read = fmean(writer.count_tokens(brief) for brief in briefs[::5])
        read += self._chain_tokens * (self.config.find == "trigger")
        return writer.backend.usual_usage(round(read), min(self.proposal_tokens, writer.max_tokens))

    @cached_property
    def _typical(self) -> Example:
        sample = self.problem.splits.selection[:_SAMPLE]
        mean = fmean(len(example.input) for example in sample)
        return min(sample, key=lambda example: abs(len(example.input) - mean))

    @cached_property
    def _answer_tokens(self) -> int:
        count, sample = self.problem.task.backend.count_tokens, self.problem.splits.test[:20]
        if not self.problem.task.has_answers:
            return 4 * self.chatter + 20
        return round(fmean(count(example.output) for example in sample)) + 1

    @property
    def _chain_tokens(self) -> int:
        return round(self.chain_share * self.config.strategy.reasoning_tokens)

    def _read(self, prompt: Prompt) -> int:
        return self.problem.task.backend.count_tokens(prompt.for_example(self._typical))
