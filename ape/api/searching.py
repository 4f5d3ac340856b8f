"""`ape.search`."""

import time
from functools import partial
from typing import Any

from ape.api.checkpoints import Checkpoints
from ape.api.notes import closing_notes, describe_calls
from ape.api.preparing import Prepared, prepare_search
from ape.api.summarising import summarise
from ape.backends.ledger import BudgetOptions
from ape.config.loading import ConfigSource
from ape.core.events import OnEvent
from ape.core.user_code import code_digest
from ape.optimize.chains import on_chains, write_chains
from ape.optimize.editing import Editing
from ape.optimize.held_out import fill_test, read_test
from ape.optimize.rewriting import Rewriting
from ape.optimize.shortening import Shortening
from ape.optimize.verdict import FEWEST_EXAMPLES
from ape.report.renewal import renew_reports, set_reports_aside
from ape.results.search import SearchResult


def search(
    examples: object = None,
    *,
    config: ConfigSource = None,
    on_event: OnEvent | None = None,
    **settings: Any,
) -> SearchResult:
    """Find the best prompt for the examples, and test it on some that the search never saw.

    `examples` is a file, pairs, dicts or a DataFrame. `config` is a YAML file or a mapping, and
    `settings` override its keys: `model="hf:..."`, `prompt="..."`, `budget={"usd": 1}`.
    `model` and `proposer` may also be a `Backend` or a function, `metric` a function, and `test`
    and `must_pass` examples of your own. `program` is a function (llm, example) that calls
    the named `prompts`. `on_event` gets each `Event` of the run.
    """
    started = time.monotonic()
    with prepare_search(examples, config, settings, on_event, dry=False) as prepared:
        run, options, folder = prepared.run, prepared.config, prepared.run.folder
        assert folder is not None
        earlier = SearchResult.load(folder) if (folder / "result.json").exists() else None
        code = code_digest(
            options.program,
            options.metric,
            None if str(options.objective).startswith("recall:") else options.objective,
            options.strategy.verifier,
        )
        checkpoints = Checkpoints(run, earlier.leg if earlier else 0, options.budget, code)
        result = _go_on(prepared, checkpoints, earlier, started) or earlier
        assert result is not None
        if result is earlier:
            prepared.tell(
                f"{folder} holds this search, finished, and the result stays. Going on takes a "
                "larger cap, with room for another round and another test."
            )
        renew_reports(result)
        return result


def _is_larger(budget: BudgetOptions, earlier: BudgetOptions) -> bool:
    pairs = zip(budget.amount.units, earlier.amount.units, strict=True)
    return budget.is_set and (not earlier.is_set or any(now > then for now, then in pairs))


def _go_on(
    prepared: Prepared, checkpoints: Checkpoints, earlier: SearchResult | None, started: float
) -> SearchResult | None:
    """Search from the start, or from where the folder stands. None if `earlier` is to stay."""
    run, config, start = prepared.run, prepared.config, checkpoints.load()
    if earlier and not _is_larger(config.budget, earlier.budget):
        return None
    if start:
        run.ledger.use(start.used)
    if not (start and start.leaders):
        prepared.begin()
    chains = start.chains if start else None
    if config.find == "trigger":
        chains = chains or write_chains(
            prepared.problem, prepared.spending(prepared.new_state()), prepared.on_event
        )
        prepared.problem = on_chains(prepared.problem, chains)
    problem, method, state = prepared.problem, prepared.method, prepared.new_state()
    if start:  # The paper's method has no further rounds, so it runs again at the larger size.
        start.restore(state, rollouts_only=bool(earlier) and not method.spends_budget)
    spending = prepared.spending(state)
    if earlier and not spending.has_room(spending.proposal, state.size or earlier.best.n):
        return None
    if state.leader:
        spends = " The budget will be spent, unless a prompt is perfect or gains dry up."
        spends *= method.spends_budget and not config.shorten
        prepared.tell(f"The search goes on from where it stood.{spends}")
        for note in describe_calls(problem.tester, problem.task):
            prepared.tell(note)

    save = partial(checkpoints.save_progress, state, chains)
    kind = Shortening if config.shorten else Editing if problem.editors else Rewriting
    searching = kind(problem, method, state, spending, run.ledger, save)
    ending, winner = searching.run()
    most = spending.planned_test(winner)
    if ending == "budget_spent" and method.spends_budget and winner != problem.baseline:
        most = len(problem.splits.test)  # What the search could not use goes to a larger test.
    tested = len(state.test.rows[winner])
    size, progress = fill_test(problem, state.test, winner, spending, most)
    look = 1
    if earlier:
        is_same = winner == earlier.best.as_prompt() and tested == len(state.test.rows[winner])
        look = earlier.test.look + (not is_same)
    test, outcomes = read_test(problem, state.test, winner, spending.static, size, look)
    figures = {"test_score": test.score, "baseline_score": test.baseline_score, "gain": test.gain}
    if earlier and test.n < min(earlier.test.n, FEWEST_EXAMPLES):
        progress.end()
        return None
    progress.end(**{name: value for name, value in figures.items() if value is not None})
    for note in closing_notes(config, problem, state, winner, outcomes, size):
        prepared.tell(note)

    was_cut = state.selection.over_budget or state.test.over_budget
    findings = summarise(
        prepared,
        state,
        winner,
        spending.static,
        status="budget_exhausted" if was_cut or not searching.first_race_finished else "complete",
        ending=ending,
        test=test,
        outcomes=outcomes,
        seconds=time.monotonic() - started + (earlier.seconds if earlier else 0),
        notes=tuple(prepared.notes),
        leg=earlier.leg + 1 if earlier else 1,
    )
    checkpoints.save_end(state, chains)
    if earlier:
        set_reports_aside(earlier)
    run.write_json("result.json", findings)
    run.write_config()
    checkpoints.remove_earlier()
    return SearchResult(**vars(findings), folder=run.folder)
