"""Running a prompt under an answer strategy: sample, choose one answer, grade it."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ape.core.prompts import Prompt
from ape.core.replies import Failure, Generation
from ape.core.seeds import derive_seed
from ape.programs.base import Advance, Job, Program, Rollout
from ape.programs.direct import grade_replies
from ape.programs.strategies.adaptive import AdaptiveRule
from ape.programs.strategies.options import StrategyOptions
from ape.programs.strategies.sample_sets import SampleSet
from ape.programs.strategies.sampling import AnswerSampler, Sample
from ape.programs.strategies.verifiers import Claim, Verifier, load_verifier
from ape.programs.task import Task
from ape.programs.token_limits import Reply


class StrategyProgram(Program):
    def __init__(self, task: Task, options: StrategyOptions, *, grades_all: bool = False) -> None:
        """Grading every sample shows what more or fewer of them would give."""
        self.task, self.options, self.grades_all = task, options, grades_all
        self.sampler = AnswerSampler(task, options)
        self._verifier: Verifier | None = None
        if options.name == "best_of_n":
            self._verifier = load_verifier(options.verifier, task)
        self._samples_per_job = options.n if options.draws_several else 1

    def run(self, jobs: Sequence[Job], *, full: bool, advance: Advance) -> list[Rollout | Failure]:
        """Each rollout's trace is its `SampleSet`."""
        sets = _empty_sets(jobs, self.task.seed)
        tick = _every(math.ceil(self._samples_per_job), advance)
        if self.options.name == "adaptive":
            self._fill_adaptively(sets, tick)
        else:
            self._draw([(drawn, int(self._samples_per_job)) for drawn in sets], tick)
        if self._verifier:
            self._rate([drawn for drawn in sets if not drawn.failure], self._verifier)
        return self._grade(sets)

    def _grade(self, sets: Sequence[SampleSet]) -> list[Rollout | Failure]:
        """Grade each set's chosen answer, or all its answers; each distinct one only once."""

        def texts(drawn: SampleSet) -> list[str]:
            samples = drawn.samples if self.grades_all else []
            return [sample.answer.text for sample in (drawn.samples[drawn.chosen], *samples)]

        jobs = {(text, s.job[1]): s.job for s in sets if not s.failure for text in texts(s)}
        replies = [Reply(Generation(text)) for text, _ in jobs]
        grades = dict(
            zip(
                jobs,
                grade_replies(
                    self.task, [*jobs.values()], replies, are_extracted=self.options.reasons
                ),
                strict=True,
            )
        )

        def rollout(drawn: SampleSet) -> Rollout | Failure:
            own = [grades[text, drawn.job[1]] for text in texts(drawn)]
            if failure := next((grade for grade in own if isinstance(grade, Failure)), None):
                return failure
            chosen, *others = [grade for grade in own if isinstance(grade, Rollout)]
            drawn.scores, sample = [grade.score for grade in others], drawn.samples[drawn.chosen]
            return replace(
                chosen,
                finish_reason=sample.whole.finish_reason,
                logprob=sample.answer.draft_logprob if self.task.wants_logprobs else None,
                usage=drawn.usage + chosen.usage,
                max_tokens=sample.max_tokens,
                trace=drawn,
            )

        return [drawn.failure or rollout(drawn) for drawn in sets]

    def _fill_adaptively(self, sets: Sequence[SampleSet], tick: Advance) -> None:
        # Each prompt has a budget of its own, so that none is judged on another's savings.
        by_prompt: Mapping[Prompt, list[SampleSet]] = defaultdict(list)
        for drawn in sets:
            by_prompt[drawn.job[0]].append(drawn)
        while wanted := [item for group in by_prompt.values() for item in self._next_round(group)]:
            self._draw(wanted, tick)

    def _next_round(self, sets: Sequence[SampleSet]) -> list[tuple[SampleSet, int]]:
        options = self.options
        alive = [drawn for drawn in sets if not drawn.failure]
        lost = sum(len(drawn.samples) for drawn in sets if drawn.failure)
        budget = min(int(options.n * len(alive)), int(options.n * len(sets)) - lost)
        rule = AdaptiveRule(budget, options.max_n, options.margin)
        plan = rule.next_round([drawn.ballots for drawn in alive])
        return [(alive[at], count) for at, count in plan.items()]

    def _draw(self, wanted: Iterable[tuple[SampleSet, int]], tick: Advance) -> None:
        # A sample's seed depends on its place in the set, so a longer set extends a cached one.
        draws = [
            (drawn, derive_seed(drawn.seed, len(drawn.samples) + offset))
            for drawn, count in wanted
            for offset in range(count)
        ]
        samples = self.sampler.draw([(drawn.job, seed) for drawn, seed in draws], tick)
        for (drawn, _), sample in zip(draws, samples, strict=True):
            if isinstance(sample, Failure):
                drawn.fail(sample)
            else:
                drawn.samples.append(sample)
                drawn.ballots.append(
                    self.task.metric.canonical(self._read(sample, drawn), drawn.job[1])
                )

    def _rate(self, sets: Sequence[SampleSet], verifier: Verifier) -> None:
        claims = [
            Claim(drawn.job[1].input, self._read(sample, drawn), sample)
            for drawn in sets
            for sample in drawn.samples
        ]
        ratings = iter(verifier.rate(claims))
        for drawn in sets:
            for ballot, rating in zip(drawn.ballots, ratings, strict=False):
                if isinstance(rating, Failure):
                    drawn.fail(replace(rating, prompt_at_fault=False))
                else:
                    # However fluent, a sample with no answer in it is the last choice.
                    drawn.ratings.append(rating.value if ballot else -math.inf)
                    drawn.rating_usage += rating.usage

    def _read(self, sample: Sample, drawn: SampleSet) -> str:
        return self.task.read(sample.answer.text, *drawn.job, is_extracted=self.options.reasons)


def _empty_sets(jobs: Sequence[Job], seed: int) -> list[SampleSet]:
    """Prompts share each input's random stream, which sharpens their comparison.

    An input that comes again gets a new stream, so that its copies are independent.
    """
    copies: Counter[tuple[Prompt, str]] = Counter()
    sets = []
    for prompt, example in jobs:
        key = (prompt, example.input)
        sets.append(SampleSet((prompt, example), derive_seed(seed, example.input, copies[key])))
        copies[key] += 1
    return sets


def _every(steps: int, advance: Advance) -> Advance:
    counter = itertools.count(1)

    def tick(*_: object) -> None:
        if next(counter) % steps == 0:
            advance()

    return tick
