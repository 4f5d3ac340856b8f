"""Execution accuracy: one call, and a grade for what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import Failure, Generation
from ape.core.requests import GenerateRequest
from ape.core.seeds import derive_seed
from ape.programs.base import Advance, Job, Program, Rollout
from ape.programs.task import Task
from ape.programs.token_limits import Call, Reply


@dataclass(frozen=True)
class DirectProgram(Program):
    task: Task

    def run(self, jobs: Sequence[Job], *, full: bool, advance: Advance) -> list[Rollout | Failure]:
        return grade_replies(self.task, jobs, self.answer(jobs, full=full, advance=advance))

    def answer(self, jobs: Sequence[Job], *, full: bool, advance: Advance) -> list[Reply]:
        replies = self.task.limits.generate([self._call(*job, full=full) for job in jobs], advance)
        for (_, example), reply in zip(jobs, replies, strict=True):
            self.task.precedents.note(example.input, reply.result)
        return replies

    def _call(self, prompt: Prompt, example: Example, *, full: bool) -> Call:
        task, decoding = self.task, self.task.decoding(prompt, example)
        sampled = bool(decoding.get("temperature"))
        # Any other reply may yet mark another answer as its last.
        rule = task.metric.stop_rule(example) if task.is_begun(prompt) else None
        request = GenerateRequest(
            prompt.for_example(example),
            draft=prompt.continuation(example.output) if example.output else None,
            hints=task.precedents.hints(example.input),
            scores_draft=task.wants_logprobs,
            stop_rule=None if full else rule,
            seed=derive_seed(task.seed, example.input, example.output) if sampled else None,
            **decoding,
        )
        return Call(request, prompt, task.ceiling(prompt), rule)


def grade_replies(
    task: Task, jobs: Sequence[Job], replies: Sequence[Reply], *, are_extracted: bool = False
) -> list[Rollout | Failure]:
    """One rollout a job. A failure of the model or of the metric stays a failure."""
    answered = [
        (task.read(reply.text, prompt, example, is_extracted=are_extracted), example)
        for (prompt, example), (reply, _) in zip(jobs, replies, strict=True)
        if isinstance(reply, Generation)
    ]
    grades = zip(answered, task.metric.grade(answered), strict=True)

    def graded(reply: Generation, limit: int) -> Rollout | Failure:
        (answer, _), grade = next(grades)
        if isinstance(grade, Failure):
            return replace(grade, prompt_at_fault=False)  # It was the judge's prompt that failed.
        return Rollout(
            grade.score,
            reply.text.strip(),
            reply.finish_reason,
            reply.draft_logprob if task.wants_logprobs else None,
            grade.feedback,
            reply.usage + grade.usage,
            limit,
            None if grade.has_answer else "no_answer",
            grade.usage,
            answer,
        )

    return [r if isinstance(r, Failure) else graded(r, limit) for r, limit in replies]
