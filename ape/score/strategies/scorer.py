"""Scoring a prompt under an answer strategy: sample, choose one answer, grade it."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ape.core.prompts import Prompt
from ape.core.replies import NO_USAGE, Failure, Generation, Usage, total_usage
from ape.core.seeds import derive_rng, derive_seed
from ape.score.answers import extract_answer
from ape.score.cells import Cell, Job
from ape.score.execution import grade_replies
from ape.score.strategies.adaptive import AdaptiveRule
from ape.score.strategies.options import StrategyOptions
from ape.score.strategies.sampling import Sample, Sampler
from ape.score.strategies.verifiers import Claim, Verifier, load_verifier
from ape.score.strategies.votes import vote
from ape.score.task import Task


@dataclass
class Pool:
    """The samples drawn for one job. One failed request fails the pool."""

    job: Job
    seed: int
    samples: list[Sample] = field(default_factory=list)
    ballots: list[str] = field(default_factory=list)
    """Each sample's normalised answer."""
    ratings: list[float] = field(default_factory=list)
    rating_usage: Usage = NO_USAGE
    failure: Failure | None = None

    @property
    def chosen(self) -> int:
        if self.ratings:
            return self.ratings.index(max(self.ratings))
        return vote(self.ballots, derive_rng(self.seed, "tie")) if len(self.samples) > 1 else 0

    @property
    def usage(self) -> Usage:
        return total_usage(sample.whole.usage for sample in self.samples) + self.rating_usage

    def fail(self, failure: Failure) -> None:
        if self.failure is None or failure.over_budget:
            self.failure = failure


class StrategyScorer:
    def __init__(self, task: Task, options: StrategyOptions) -> None:
        self.task, self.options = task, options
        self.sampler = Sampler(task, options)
        self._verifier: Verifier | None = None
        if options.name == "best_of_n":
            self._verifier = load_verifier(options.verifier, task)
        self._samples_per_job = options.n if options.draws_several else 1

    @property
    def is_random(self) -> bool:
        return self.sampler.is_random

    def score(
        self, jobs: Sequence[Job], *, full: bool, advance: Callable[..., None]
    ) -> list[Cell | Failure]:
        replies = [pool.failure or _final_reply(pool) for pool in self.answer(jobs, advance)]
        return grade_replies(self.task, jobs, replies)

    def estimate(self, job: Job) -> Usage:
        prompt, example = job
        each, written = self.sampler.estimate(job)
        if self._verifier:
            read = self.task.backend.count_tokens(prompt.for_example(example))
            each += self._verifier.estimate(read + written)
        return each * self._samples_per_job + self.task.metric.estimate(example)

    def answer(
        self, jobs: Sequence[Job], advance: Callable[..., None], seed: int | None = None
    ) -> list[Pool]:
        """Run the strategy on every job, with another `seed` than the task's if one is given."""
        pools = _empty_pools(jobs, self.task.seed if seed is None else seed)
        tick = _every(math.ceil(self._samples_per_job), advance)
        if self.options.name == "adaptive":
            self._fill_adaptively(pools, tick)
        else:
            self._draw([(pool, int(self._samples_per_job)) for pool in pools], tick)
        if self._verifier:
            self._rate([pool for pool in pools if not pool.failure], self._verifier)
        return pools

    def _fill_adaptively(self, pools: Sequence[Pool], tick: Callable[..., None]) -> None:
        # Each prompt has a budget of its own, so that none is judged on another's savings.
        by_prompt: Mapping[Prompt, list[Pool]] = defaultdict(list)
        for pool in pools:
            by_prompt[pool.job[0]].append(pool)
        while wanted := [item for group in by_prompt.values() for item in self._next_round(group)]:
            self._draw(wanted, tick)

    def _next_round(self, pools: Sequence[Pool]) -> list[tuple[Pool, int]]:
        options = self.options
        alive = [pool for pool in pools if not pool.failure]
        lost = sum(len(pool.samples) for pool in pools if pool.failure)
        budget = min(int(options.n * len(alive)), int(options.n * len(pools)) - lost)
        rule = AdaptiveRule(budget, options.max_n, options.margin)
        plan = rule.next_round([pool.ballots for pool in alive])
        return [(alive[at], count) for at, count in plan.items()]

    def _draw(self, wanted: Iterable[tuple[Pool, int]], tick: Callable[..., None]) -> None:
        # A sample's seed depends on its place in the pool, so a longer pool extends a cached one.
        draws = [
            (pool, derive_seed(pool.seed, len(pool.samples) + offset))
            for pool, count in wanted
            for offset in range(count)
        ]
        samples = self.sampler.draw([(pool.job, seed) for pool, seed in draws], tick)
        for (pool, _), sample in zip(draws, samples, strict=True):
            if isinstance(sample, Failure):
                pool.fail(sample)
            else:
                pool.samples.append(sample)
                pool.ballots.append(self.task.metric.canonical(self._read(sample), pool.job[1]))

    def _rate(self, pools: Sequence[Pool], verifier: Verifier) -> None:
        claims = [
            Claim(pool.job[1].input, self._read(sample), sample)
            for pool in pools
            for sample in pool.samples
        ]
        ratings = iter(verifier.rate(claims))
        for pool in pools:
            for ballot, rating in zip(pool.ballots, ratings, strict=False):
                if isinstance(rating, Failure):
                    pool.fail(rating)
                else:
                    # However fluent, a sample with no answer in it is the last choice.
                    pool.ratings.append(rating.value if ballot else -math.inf)
                    pool.rating_usage += rating.usage

    def _read(self, sample: Sample) -> str:
        return extract_answer(sample.answer.text, self.task.multiline)


def _empty_pools(jobs: Sequence[Job], seed: int) -> list[Pool]:
    """Prompts share each input's random stream, which sharpens their comparison.

    An input that comes again gets a new stream, so that its copies are independent.
    """
    copies: Counter[tuple[Prompt, str]] = Counter()
    pools = []
    for prompt, example in jobs:
        key = (prompt, example.input)
        pools.append(Pool((prompt, example), derive_seed(seed, example.input, copies[key])))
        copies[key] += 1
    return pools


def _final_reply(pool: Pool) -> Generation:
    sample = pool.samples[pool.chosen]
    return replace(sample.answer, finish_reason=sample.whole.finish_reason, usage=pool.usage)


def _every(steps: int, advance: Callable[..., None]) -> Callable[..., None]:
    counter = itertools.count(1)

    def tick(*_: object) -> None:
        if next(counter) % steps == 0:
            advance()

    return tick
