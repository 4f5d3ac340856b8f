"""The log-probability of the right answer, summed over its tokens as in the APE paper."""

from collections.abc import Sequence
from dataclasses import dataclass

from ape.core.replies import Failure
from ape.core.requests import ScoreRequest
from ape.programs.base import Advance, Job, Program, Rollout
from ape.programs.task import Task


@dataclass
class LikelihoodProgram(Program):
    task: Task
    lowest_score: float = -10_000.0
    """Finite, so that prompts which fail on the same example still compare on the others."""

    def run(self, jobs: Sequence[Job], *, full: bool, advance: Advance) -> list[Rollout | Failure]:
        requests = [
            ScoreRequest(prompt.for_example(example), prompt.continuation(example.output))
            for prompt, example in jobs
        ]
        return [
            reply
            if isinstance(reply, Failure)
            else Rollout(reply.logprob, logprob=reply.logprob, usage=reply.usage)
            for reply in self.task.backend.score(requests, advance)
        ]
