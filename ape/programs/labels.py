"""For a closed set of labels: the probability of the right one among them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.replies import Failure, Likelihood, total_usage
from ape.core.requests import ScoreRequest
from ape.programs.base import Advance, Job, Program, Rollout
from ape.programs.task import Task


@dataclass(frozen=True)
class LabelProgram(Program):
    """Smoother than right-or-wrong, so fewer examples tell two prompts apart."""

    task: Task

    def run(self, jobs: Sequence[Job], *, full: bool, advance: Advance) -> list[Rollout | Failure]:
        by_job = [self._requests(job) for job in jobs]
        is_last = [request is requests[-1] for requests in by_job for request in requests]
        replies = iter(
            self.task.backend.score(
                [request for requests in by_job for request in requests],
                lambda position, _: advance() if is_last[position] else None,
            )
        )
        return [
            _to_rollout({label: next(replies) for label in self._labels(example)}, example)
            for _, example in jobs
        ]

    def _labels(self, example: Example) -> list[str]:
        labels = example.choices or self.task.labels
        if not labels:
            raise InputError(
                "The scorer labels needs answers from a closed set, and these do not recur. "
                "Use --set scorer=accuracy."
            )
        known = {label.casefold() for label in labels}
        unlisted = known.isdisjoint(answer.casefold() for answer in example.answers)
        return [*dict.fromkeys(labels), *([example.output] if unlisted else [])]

    def _requests(self, job: Job) -> list[ScoreRequest]:
        prompt, example = job
        text = prompt.for_example(example)
        return [
            ScoreRequest(text, prompt.continuation(label), end_of_turn=True)
            for label in self._labels(example)
        ]


def _to_rollout(replies: dict[str, Likelihood | Failure], example: Example) -> Rollout | Failure:
    scored = {label: reply for label, reply in replies.items() if isinstance(reply, Likelihood)}
    if failures := [reply for reply in replies.values() if isinstance(reply, Failure)]:
        return max(failures, key=lambda failure: failure.over_budget)
    likeliest = max(scored, key=lambda label: scored[label].logprob)
    weights = {
        label: math.exp(reply.logprob - scored[likeliest].logprob)
        for label, reply in scored.items()
    }
    accepted = {answer.casefold() for answer in example.answers}
    right = [label for label in scored if label.casefold() in accepted]
    return Rollout(
        sum(weights[label] for label in right) / sum(weights.values()),
        likeliest,
        logprob=max(scored[label].logprob for label in right),
        usage=total_usage(reply.usage for reply in scored.values()),
    )
