"""`ape.estimate_bench`: the dry run of a benchmark."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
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
from ape.core.requests import GenerateRequest, Request, ScoreRequest
from ape.results.estimate import Estimate
from ape.suites.plan import Plan
from ape.suites.trial import FEWEST_TESTED, Models, Trial

_LOW, _LIKELY, _HIGH = 0.1, 0.6, 1.5
"""How much of its first token limit a reply takes, where no right answer tells its length."""

_Bill = dict[Request, dict[float, Usage]]
"""What each request of the tests costs, at each of those shares."""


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
        real, bill = plan.open_models(run), _Bill()
        models = Models(_StandIn(real.target, bill), real.proposer, _StandIn(real.judge, bill))
        for key, (task, seed) in plan.jobs.items():
            trial = _DryTrial(plan.config, models, task, seed, Path(scratch, key), ignore_event)
            known = len(bill)
            plan.experiment.run(trial)
            tests = (costs[_LIKELY] for costs in list(bill.values())[known:])
            parts[task.name] += total_usage([*(one.usage for one in trial.searches), *tests])
            searches += trial.searches
        likely, caps = total_usage(parts.values()), run.ledger.caps.amount

    notes = [event.text for event in events]
    if (share := caps.holds(Amount.of(likely))) < 1:
        notes.append(f"The cap covers about {share:.0%} of this. The run then waits for more.")
    low = total_usage([*(one.low for one in searches), *(one[_LOW] for one in bill.values())])
    high = total_usage([*(one.high for one in searches), *(one[_HIGH] for one in bill.values())])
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

    def __init__(self, inner: Backend, bill: _Bill) -> None:
        super().__init__(inner)
        self._bill = bill

    def _run(self, call: Any, requests: Sequence[Any], deliver: Any) -> None:
        for position, request in enumerate(requests):
            is_scored = isinstance(request, ScoreRequest)
            read = self.count_tokens(request.prompt)
            read += self.count_tokens(request.continuation) if is_scored else 0
            costs = {
                share: self.usual_usage(read, 0 if is_scored else self._written(request, share))
                for share in (_LOW, _LIKELY, _HIGH)
            }
            self._bill.setdefault(request, costs)
            # It opens with a digit, so that it also passes for a judge's grade.
            filler = Generation("1" + " the" * costs[_LIKELY].output_tokens)
            deliver(position, Likelihood(0.0) if is_scored else filler)

    def _written(self, request: GenerateRequest, share: float) -> int:
        if request.draft:
            return self.count_tokens(request.draft) + 1
        return round(share * request.max_tokens)
