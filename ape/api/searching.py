"""`ape.search`."""

import time
from dataclasses import replace
from typing import Any

from ape.api.checkpoints import file_name, load_checkpoint, save_checkpoint
from ape.api.notes import closing_notes
from ape.api.preparing import Prepared, prepare_search
from ape.backends.ledger import BudgetOptions
from ape.config.loading import ConfigSource
from ape.core.events import OnEvent
from ape.core.prompts import Prompt
from ape.core.replies import field_values
from ape.core.requests import SYSTEM_ROLES, GenerateRequest, as_chat
from ape.optimize.chains import on_chains, write_chains
from ape.optimize.held_out import fill_test, read_test
from ape.optimize.loop import Search
from ape.optimize.state import SearchState
from ape.programs.strategies.program import StrategyProgram
from ape.report.renewal import renewing_reports
from ape.results.findings import Candidate, Findings, Stage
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
    examples of your own. `on_event` gets each `Event` of the run.
    """
    started = time.monotonic()
    with prepare_search(examples, config, settings, on_event, dry=False) as prepared:
        run = prepared.run
        assert run.folder is not None
        earlier = SearchResult.load(run.folder) if (run.folder / "result.json").exists() else None
        if earlier is None or _is_larger(prepared.config.budget, earlier.budget):
            result = _go_on(prepared, earlier, started)
            if result is not None:
                return result
        assert earlier is not None
        prepared.tell(f"{run.folder} holds this search, finished. A larger cap takes it further.")
        return earlier


def _is_larger(budget: BudgetOptions, earlier: BudgetOptions) -> bool:
    pairs = zip(budget.amount.units, earlier.amount.units, strict=True)
    return budget.is_set and (not earlier.is_set or any(now > then for now, then in pairs))


def _go_on(prepared: Prepared, earlier: SearchResult | None, started: float) -> SearchResult | None:
    """Search from the start, or from where `earlier` ended. None if the budget adds no room."""
    run, config = prepared.run, prepared.config
    checkpoint = load_checkpoint(run, earlier.leg) if earlier else None
    chains = checkpoint.chains if checkpoint else None
    if checkpoint:
        run.ledger.use(checkpoint.paid)
    else:
        prepared.begin()
    if config.find == "trigger":
        chains = chains or write_chains(
            prepared.problem, prepared.spending(prepared.new_state()), prepared.on_event
        )
        prepared.problem = on_chains(prepared.problem, chains)
    problem, method, state = prepared.problem, prepared.method, prepared.new_state()
    if checkpoint:
        checkpoint.restore(state)
    spending = prepared.spending(state)
    searching = Search(problem, method, state, spending, run.ledger)
    if earlier:
        if not (method.spends_budget and spending.has_room(spending.proposal, state.size)):
            return None
        prepared.tell(
            "The search goes on from where it ended, until the larger budget is spent, a prompt "
            "is perfect or gains dry up."
        )

    ending = searching.run()
    winner = searching.winner()
    most = spending.planned_test(winner)
    if ending == "budget_spent" and method.spends_budget and winner != problem.baseline:
        most = len(problem.splits.test)  # What the search could not use goes to a larger test.
    tested = len(state.test.rows[winner])
    size, progress = fill_test(problem, state.test, winner, spending, most)
    look = 1
    if earlier:
        is_same = winner == earlier.best.as_prompt() and tested == len(state.test.rows[winner])
        look = earlier.test.look + (not is_same)
    test, outcomes = read_test(problem, state.test, winner, size, look)
    figures = {"test_score": test.score, "baseline_score": test.baseline_score, "gain": test.gain}
    progress.end(**{name: value for name, value in figures.items() if value is not None})
    for note in closing_notes(config, problem, state, outcomes, size):
        prepared.tell(note)

    ranking = state.ranking(winner)
    candidates = tuple(_candidate(state, prompt) for prompt in ranking)
    was_cut = state.selection.over_budget or state.test.over_budget
    by_likelihood = config.find == "trigger" and problem.program is not problem.tester
    findings = Findings(
        status="budget_exhausted" if was_cut or not searching.first_race_finished else "complete",
        ending=ending,
        best=candidates[0],
        candidates=candidates,
        baseline=problem.baseline,
        test=test,
        outcomes=outcomes,
        stages=_stages(state, ranking),
        usage=run.ledger.spent,
        cached_calls=run.cached_calls,
        failed_calls=run.failed_calls,
        seconds=time.monotonic() - started + (earlier.seconds if earlier else 0),
        model=problem.task.backend.name,
        proposer=method.writer.backend.name,
        metric=problem.task.metric.name,
        scorer="logprob" if by_likelihood else "accuracy" if chains else config.scorer,
        strategy=config.strategy.label,
        **_evaluated_call(prepared, state, winner),
        multiline=problem.task.multiline,
        notes=tuple(dict.fromkeys([*(earlier.notes if earlier else ()), *prepared.notes])),
        budget=config.budget,
        leg=earlier.leg + 1 if earlier else 1,
    )
    result = SearchResult(**vars(findings), folder=run.folder)
    save_checkpoint(run, result.leg, state, chains)
    with renewing_reports(result):
        run.write_json("result.json", findings)
        run.write_config()
    run.remove(file_name(result.leg - 1))
    return result


def _candidate(state: SearchState, prompt: Prompt) -> Candidate:
    record = state.record(prompt)
    return Candidate(
        **field_values(prompt),
        origin=state.origins[prompt],
        score=record.score,
        n=len(record.rollouts),
        logprob=record.logprob,
    )


def _stages(state: SearchState, ranking: list[Prompt]) -> tuple[Stage, ...]:
    places = {prompt: at for at, prompt in enumerate(ranking)}
    return tuple(
        Stage(name, examples, tuple((places[prompt], score) for prompt, score in scores), usage)
        for name, examples, scores, usage in state.stages
    )


def _evaluated_call(prepared: Prepared, state: SearchState, winner: Prompt) -> dict[str, Any]:
    """What the backend sent beside the winner's text, and the form that the text took."""
    task, tester, example = prepared.problem.task, prepared.problem.tester, state.test.examples[0]
    request = GenerateRequest(winner.for_example(example), **task.decoding(winner))
    if prepared.config.find == "trigger" and isinstance(tester, StrategyProgram):
        request = tester.sampler.first_request((winner, example), None)
    limits = [rollout.max_tokens for rollout in state.test.rows[winner].values()]
    body = task.backend.describe(replace(request, max_tokens=max([request.max_tokens, *limits])))
    form = "text" if "prompt" in body else "messages"
    if form == "messages" and any(m.role in SYSTEM_ROLES for m in as_chat(request.prompt)):
        kept = any(message["role"] in SYSTEM_ROLES for message in body["messages"])
        form = "messages" if kept else "messages_without_system"
    return {
        "call": {k: v for k, v in body.items() if k not in ("messages", "prompt")},
        "form": form,
    }
