"""One task at one seed: the examples, begun reply, stops and metric that every side is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ape
from ape.api.task import prepare_task, with_labels
from ape.backends.base import Backend
from ape.backends.wrapper import Wrapper
from ape.config.common import TaskConfig
from ape.config.loading import merge
from ape.core.errors import RunError
from ape.core.examples import Example
from ape.core.prompts import DemoForm, Layout, Prompt
from ape.core.replies import Failure
from ape.core.templates import escape
from ape.core.user_prompts import Columns, as_written
from ape.data.reading import read_examples
from ape.programs.base import Job, Rollout
from ape.programs.direct import DirectProgram
from ape.results.search import SearchResult
from ape.score.profile import profile_answers
from ape.suites.task import sample
from benchmarks.comparison.bench import Bench
from benchmarks.comparison.tasks import load_task

TRAIN, VALIDATION = 300, 50


@dataclass(frozen=True)
class Checkpoint:
    """The prompt that a side would return once it has spent this much."""

    tokens: int
    prompt: Prompt


class _Lent(Wrapper):
    """The benchmark's model under a name, so that a larger cap can take a search further."""

    def __init__(self, inner: Backend, has_logprobs: bool = True) -> None:
        super().__init__(inner)
        self._has_logprobs = has_logprobs

    def identity(self) -> str:
        return self.name

    def _run(self, call: Any, requests: Any, deliver: Any) -> None:
        # A local model tells the right answer's probability at no charge. An API does not.
        for at, reply in enumerate(answered(call(requests))):
            deliver(at, reply if self._has_logprobs else replace(reply, draft_logprob=None))


class Arena:
    def __init__(self, bench: Bench, name: str, seed: int, test_size: int) -> None:
        self.bench, self.name, self.seed = bench, name, seed
        real = load_task(name)
        self.start, profile = real.prompt, profile_answers([*real.train, *real.test])
        # APE always ends with a test of its own, which here gets the fewest examples it accepts.
        *self.train, first, second = with_labels(sample(real.train, TRAIN + 2, name, seed), profile)
        self._own_test = [first, second]
        self.validation, self.pool = self.train[:VALIDATION], self.train[VALIDATION:]
        self.test = with_labels(sample(real.test, test_size, name), profile)
        begins = bench.target.supports("prefill")
        self._layout = Layout("", reply_start=Layout.reply_start * begins)
        self._shared = {
            "layout": {"reply_start": self._layout.reply_start},
            "call": {"max_tokens": real.max_tokens, "stop": ["\n"]} if begins else {},
            "metric": real.metric,
            "seed": seed,
        }
        config, dataset = TaskConfig(**self._shared), read_examples(self.train)
        self.task = prepare_task(config, dataset, bench.target, profile=profile)
        self._held_out: dict[Prompt, list[float]] = {}

    def prompt(self, text: str, demos: Sequence[Example] = (), form: DemoForm = "inline") -> Prompt:
        """The text is the system message, and the input the user's."""
        written = as_written(escape(text), Columns(), replace(self._layout, demo_form=form))
        return replace(written, demos=tuple(demos))

    def cells(
        self, jobs: Sequence[Job], *, full: bool = False, backend: Backend | None = None
    ) -> list[Rollout]:
        program = DirectProgram(replace(self.task, backend=backend) if backend else self.task)
        return answered(program.run(jobs, full=full, advance=lambda *_: None))

    def held_out(self, prompt: Prompt) -> list[float]:
        if prompt not in self._held_out:
            cells = self.cells([(prompt, example) for example in self.test])
            self._held_out[prompt] = [cell.score for cell in cells]
        return self._held_out[prompt]

    def search(self, name: str, settings: Mapping[str, Any], *, logprobs: bool) -> SearchResult:
        """`ape.search` as a user calls it. With the same name, it goes on from where it ended."""
        result = ape.search(
            self.train,
            config=merge(self._shared, settings),
            prompt=escape(self.start),
            objective="mean",
            test=self._own_test,
            model=_Lent(self.bench.target, logprobs),
            proposer=_Lent(self.bench.proposer),
            out=self.bench.folder / name,
            cache=False,
        )
        if result.baseline.for_example(self.test[0]) != self.prompt(self.start).for_example(
            self.test[0]
        ):
            raise RunError("APE started from another call than the peers are given.")
        return result


def answered(replies: Sequence[Any]) -> list[Any]:
    """A failed request stops the benchmark, so that it is no side's zero."""
    for reply in replies:
        if isinstance(reply, Failure):
            raise RunError(f"A request failed: {reply.reason} Run the command again to go on.")
    return list(replies)
