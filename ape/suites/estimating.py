"""`ape.estimate_bench`: the dry run of a benchmark."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ape.api.estimating import estimate
from ape.api.run import open_run
from ape.backends.base import Backend
from ape.backends.shared import SharedModel
from ape.config.loading import ConfigSource
from ape.core.amounts import Amount
from ape.core.events import Event, ignore_event
from ape.core.prompts import Prompt
from ape.core.replies import Generation, Likelihood, Usage, total_usage
from ape.core.requests import Request, ScoreRequest
from ape.results.estimate import Estimate
from ape.suites.plan import Plan
from ape.suites.trial import FEWEST_TESTED, Models, Trial

_USED_ROOM = 0.6
"""How much of its token limit a reply takes where no right answer tells its length."""


def estimate_bench(
    suite: str | None = None, *, config: ConfigSource = None, **settings: Any
) -> Estimate:
    """The dry run of `bench`, with the same arguments. Its parts are the tasks."""
    plan, events = Plan.load(suite, config, settings), list[Event]()
    parts, searches = defaultdict[str, Usage](Usage), list[Estimate]()
    with (
        open_run("bench", plan.config, on_event=events.append, dry=True) as run,
        TemporaryDirectory() as scratch,
    ):
        real, tests = plan.open_models(run), dict[Request, Usage]()
        models = Models(_StandIn(real.target, tests), real.proposer, _StandIn(real.judge, tests))
        for key, (task, seed) in plan.jobs.items():
            trial = _DryTrial(plan.config, models, task, seed, Path(scratch, key), ignore_event)
            known = len(tests)
            plan.experiment.run(trial)
            own = [*(one.usage for one in trial.searches), *list(tests.values())[known:]]
            parts[task.name] += total_usage(own)
            searches += trial.searches
        likely, caps = total_usage(parts.values()), run.ledger.caps.amount

    def with_tests(usages: Iterable[Usage]) -> Usage:
        return total_usage([*usages, *tests.values()])

    notes = [event.text for event in events]
    if (share := caps.holds(Amount.of(likely))) < 1:
        notes.append(f"The cap covers about {share:.0%} of this. The run then waits for more.")
    low, high = with_tests(one.low for one in searches), with_tests(one.high for one in searches)
    return Estimate(likely, dict(parts), tuple(notes), low, high)


@dataclass
class _DryTrial(Trial):
    """Its searches are only estimated. Its tests run, on stand-ins."""

    searches: list[Estimate] = field(default_factory=list)

    def _find(self, name: str, settings: Mapping[str, Any]) -> list[Prompt]:
        # The columns pay for the test, and are counted by themselves.
        untested = {**settings, "test": self.test[:FEWEST_TESTED]}
        self.searches.append(estimate(self.train, **untested))
        count = len(self.searches)
        texts = (f"Candidate {n} of search {count}, of the usual length." for n in range(100))
        return list(map(self.prompt, texts))


class _StandIn(SharedModel):
    """Notes what each new request would cost, and answers it with filler of a likely length."""

    def __init__(self, inner: Backend, bill: dict[Request, Usage]) -> None:
        super().__init__(inner)
        self._bill = bill

    def _run(self, call: Any, requests: Sequence[Any], deliver: Any) -> None:
        for position, request in enumerate(requests):
            read, written = self.count_tokens(request.prompt), 0
            if isinstance(request, ScoreRequest):
                read += self.count_tokens(request.continuation)
                deliver(position, Likelihood(0.0))
            else:
                room = round(_USED_ROOM * request.max_tokens)
                written = self.count_tokens(request.draft) + 1 if request.draft else room
                # It opens with a digit, so that it also passes for a judge's grade.
                deliver(position, Generation("1" + " the" * written))
            self._bill.setdefault(request, self.usual_usage(read, written))
