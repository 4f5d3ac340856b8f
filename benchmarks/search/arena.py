"""One task at one seed: the examples, layout, stops and metric that every side is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import ape
from ape.api.task import prepare_task, with_labels
from ape.backends.base import Backend
from ape.backends.wrapper import Wrapper
from ape.config.loading import merge
from ape.config.search import SearchConfig
from ape.core.errors import RunError
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import Failure
from ape.core.seeds import derive_rng
from ape.data.reading import read_examples
from ape.data.splits import SplitOptions, split_examples
from ape.programs.base import Job, Rollout
from ape.programs.direct import DirectProgram
from ape.results.search import SearchResult
from ape.score.profile import profile_answers
from ape.suites.task import sample
from benchmarks.search.bench import Bench
from benchmarks.search.tasks import load_task

TRAIN, SELECTION, TEST = 100, 50, 100


@dataclass(frozen=True)
class Checkpoint:
    """The prompt that a side would return once it has spent this much."""

    tokens: int
    prompt: Prompt


class _WithoutLogprobs(Wrapper):
    """A local model tells the right answer's probability at no charge. An API does not."""

    def _run(self, call: Any, requests: Any, deliver: Any) -> None:
        for at, reply in enumerate(answered(call(requests))):
            deliver(at, replace(reply, draft_logprob=None))


class Arena:
    def __init__(self, bench: Bench, name: str, seed: int) -> None:
        self.bench, self.name, self.seed = bench, name, seed
        self.suite = suite = load_task(name)
        drawn = sample(suite.train, None, name, seed)
        # APE always ends with a test of its own, which here gets the fewest examples it accepts.
        *self._train, first, second = drawn[: TRAIN + 2]
        self._own_test = [first, second]
        self._held_out: dict[Prompt, float] = {}
        self.profile = profile = profile_answers([*self._train, *self._own_test])
        splits = split_examples(
            self._train,
            self._own_test,
            SplitOptions(max_selection=SELECTION),
            derive_rng(seed),
            stratify=bool(profile.labels),
        ).transformed(lambda part: with_labels(part, profile))
        self.pool, self.selection = splits.pool, splits.selection
        self.test = with_labels(sample(suite.test, TEST, name), profile)
        config, dataset = SearchConfig(seed=seed), read_examples(self.pool)
        task = prepare_task(config, dataset, bench.target, metric=suite.metric, profile=profile)
        self.task = replace(task, call=task.decoding(Prompt("", layout=task.layout)))

    def prompt(self, instruction: str, demos: Sequence[Example] = ()) -> Prompt:
        return Prompt(instruction, tuple(demos), self.task.layout)

    def cells(
        self, jobs: Sequence[Job], *, full: bool = False, backend: Backend | None = None
    ) -> list[Rollout]:
        program = DirectProgram(replace(self.task, backend=backend or self.task.backend))
        return answered(program.run(jobs, full=full, advance=lambda *_: None))

    def held_out(self, prompt: Prompt) -> float:
        if prompt not in self._held_out:
            cells = self.cells([(prompt, example) for example in self.test])
            self._held_out[prompt] = fmean(cell.score for cell in cells)
        return self._held_out[prompt]

    def search(self, settings: Mapping[str, Any], *, logprobs: bool = True) -> SearchResult:
        """`ape.search` as a user calls it."""
        target, layout = self.bench.target, self.task.layout
        # Set by name, the shared layout and call hold for the starting prompt too.
        shared = {
            "split": {"max_selection": SELECTION},
            "layout": {
                "template": layout.template + layout.ending,
                "reply_start": layout.reply_start,
            },
            "call": self.task.call,
        }
        with TemporaryDirectory() as folder:
            result = ape.search(
                self._train,
                config=merge(shared, settings),
                test=self._own_test,
                model=target if logprobs else _WithoutLogprobs(target),
                proposer=self.bench.proposer,
                metric=self.suite.metric,
                seed=self.seed,
                out=folder,
                cache=False,
            )
        best, example = result.best, self.test[0]
        laid_out = self.prompt(best.instruction, best.demos).for_example(example)
        seen = {*self.pool, *self.selection}
        is_shared = set(best.demos) <= seen and best.n <= len(seen)
        if best.for_example(example) != laid_out or not is_shared:
            raise RunError("APE searched with another layout or split than the peers are given.")
        return result


def answered(replies: Sequence[Any]) -> list[Any]:
    """A failed request stops the benchmark, so that it is no side's zero."""
    for reply in replies:
        if isinstance(reply, Failure):
            raise RunError(f"A request failed: {reply.reason} Run the command again to go on.")
    return list(replies)
