"""The log-probability of the right answer, summed over its tokens as in the APE paper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ape.core.replies import Failure, Usage
from ape.core.requests import ScoreRequest
from ape.score.cells import Cell, Job
from ape.score.task import Task, estimate_call


@dataclass(frozen=True)
class LikelihoodScorer:
    task: Task

    def score(
        self, jobs: Sequence[Job], *, full: bool, advance: Callable[..., None]
    ) -> list[Cell | Failure]:
        requests = [
            ScoreRequest(prompt.for_example(example), prompt.layout.continuation(example.output))
            for prompt, example in jobs
        ]
        return [
            reply
            if isinstance(reply, Failure)
            else Cell(reply.logprob, logprob=reply.logprob, usage=reply.usage)
            for reply in self.task.backend.score(requests, advance)
        ]

    def estimate(self, job: Job) -> Usage:
        prompt, example = job
        backend = self.task.backend
        length = backend.count_tokens(example.output)
        return estimate_call(backend, prompt.for_example(example), length)
