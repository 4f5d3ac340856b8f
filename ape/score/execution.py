"""Execution accuracy: run the prompt, and grade what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ape.core.replies import Failure, Generation, Usage
from ape.core.requests import GenerateRequest
from ape.core.seeds import derive_seed
from ape.score.answers import extract_answer
from ape.score.cells import Cell, Job
from ape.score.task import Task, estimate_call


@dataclass(frozen=True)
class ExecutionScorer:
    task: Task

    def score(
        self, jobs: Sequence[Job], *, full: bool, advance: Callable[..., None]
    ) -> list[Cell | Failure]:
        requests = [self.request(job, full=full) for job in jobs]
        return grade_replies(self.task, jobs, self.task.backend.generate(requests, advance))

    def estimate(self, job: Job) -> Usage:
        prompt, example = job
        backend = self.task.backend
        length = min(backend.count_tokens(example.output) + 1, self.task.decoding["max_tokens"])
        call = estimate_call(backend, prompt.for_example(example), length)
        return call + self.task.metric.estimate(example)

    def request(self, job: Job, *, full: bool) -> GenerateRequest:
        prompt, example = job
        task = self.task
        sampled = bool(task.decoding.get("temperature"))
        # Which of several lines holds the answer is not known until the reply ends.
        may_settle = not full and (task.multiline or "\n" in task.decoding.get("stop", ()))
        return GenerateRequest(
            prompt.for_example(example),
            draft=prompt.layout.continuation(example.output),
            stop_rule=task.metric.stop_rule(example) if may_settle else None,
            seed=derive_seed(task.seed, example.input, example.output) if sampled else None,
            **task.decoding,
        )


def grade_replies(
    task: Task, jobs: Sequence[Job], replies: Sequence[Generation | Failure]
) -> list[Cell | Failure]:
    """One cell a job. A failure of the model or of the metric stays a failure."""
    answered = [
        (extract_answer(reply.text, task.multiline), example)
        for (_, example), reply in zip(jobs, replies, strict=True)
        if isinstance(reply, Generation)
    ]
    grades = iter(task.metric.grade(answered))

    def to_cell(reply: Generation) -> Cell | Failure:
        grade = next(grades)
        if isinstance(grade, Failure):
            return grade
        return Cell(
            grade.score,
            reply.text.strip(),
            reply.finish_reason,
            reply.draft_logprob,
            grade.feedback,
            reply.usage + grade.usage,
        )

    return [reply if isinstance(reply, Failure) else to_cell(reply) for reply in replies]
