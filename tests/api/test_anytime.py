"""A search uses the budget that it is given, and a larger one takes it further."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ape
from ape.runs import storable
from tests.backends.remote.searching import outcome
from tests.simulation import Scripted, Simulated, improving, questions, skill_of, steady


def search(calls=None, rows=1500, **changes):
    defaults = {"model": Simulated(), "proposer": improving(), "references": False}
    defaults |= {"budget": {"calls": calls}, "cache": False}
    return ape.search(questions(rows), **defaults | changes)


@pytest.mark.parametrize("setup", [{}, {"metric": "judge"}, {"strategy": "cot"}], ids=str)
def test_a_larger_cap_is_used_and_buys_a_better_prompt(setup):
    results = []
    for cap in (1000, 5000, 25_000):
        model, proposer = Simulated(), improving(60)
        results.append(result := search(cap, model=model, proposer=proposer, **setup))
        assert 0.9 * cap <= model.calls + proposer.calls == result.usage.calls <= cap
        assert (result.status, result.ending) == ("complete", "budget_spent")
    small, middle, large = results
    assert small.test.score < middle.test.score < large.test.score
    raced = [max(candidate.n for candidate in result.candidates) for result in results]
    assert raced[0] < raced[1] < raced[2] > 200
    assert small.test.n < large.test.n
    assert large.test.n > 200
    names = [name.split()[0] for name in {stage.name for stage in large.stages}]
    assert names.count("Reflect") > 3 * names.count("Demos") > 0  # Those that gain get the turns.
    assert any("budget will be spent" in note for note in large.notes)


@settings(max_examples=25)
@given(st.integers(130, 1500), st.booleans(), st.sampled_from(["direct", "self_consistency:2"]))
def test_no_cap_is_passed_and_the_test_is_always_left_its_due(size, in_tokens, strategy):
    budget = {"tokens": 60 * size} if in_tokens else {"calls": 2 * size}
    result = search(rows=300, budget=budget, strategy=strategy)
    [(unit, cap)] = budget.items()
    assert getattr(result.usage, unit) <= cap
    assert result.test.n >= 10


def test_with_no_budget_the_search_is_quick_and_says_so():
    result = search()
    assert (result.ending, result.best.n, result.test.n) == ("rounds_done", 200, 200)
    assert result.usage.calls < 3000
    assert not any("budget will be spent" in note for note in result.notes)


def test_a_second_reflection_follows_only_a_first_that_gained():
    def rounds(proposer, **changes):
        result = search(model=Simulated(own_luck=0), proposer=proposer, **changes)
        return list(dict.fromkeys(stage.name for stage in result.stages))

    assert rounds(improving(200)) == ["Race", "Reflect 1", "Reflect 2", "Demos 1"]
    assert rounds(steady()) == ["Race", "Reflect 1", "Demos 1"]
    limited = rounds(improving(100), calls=8000, reflect={"rounds": 1}, demos={"max": 0})
    assert [name for name in limited if name.startswith(("Reflect", "Demos"))] == ["Reflect 1"]


def test_a_generous_budget_is_left_when_gains_dry_up_or_a_prompt_is_perfect():
    dry = search(10**6, rows=300, model=Simulated(own_luck=0), proposer=steady())
    assert (dry.ending, dry.usage.calls < 10_000) == ("no_more_gains", True)
    assert {"Reflect 3", "Demos 2", "Propose 2"} <= {stage.name for stage in dry.stages}
    perfect = search(10**6, proposer=steady(1000))
    assert (perfect.ending, perfect.best.n) == ("perfect", 875)
    assert {stage.name for stage in perfect.stages} == {"Race", "More examples"}


def test_the_papers_method_adds_no_rounds_of_its_own():
    result = search(20_000, preset="paper", resample={"rounds": 2}, prompt="Use skill 250.")
    assert {stage.name for stage in result.stages} == {"Race", "Resample 1", "Resample 2"}
    assert {c.origin for c in result.candidates} == {"user", "forward:friend", "resample"}


@pytest.mark.parametrize(("calls", "used"), [(None, 200), (600, 142), (5000, 500)])
def test_a_test_file_is_not_shrunk_without_a_word(calls, used):
    result = search(calls, rows=300, test=questions(800)[300:])
    said = any(f"uses {result.test.n} of your 500" in note for note in result.notes)
    assert (result.test.n, said) == (pytest.approx(used, abs=10), used < 500)


@pytest.mark.parametrize("cache", [True, False])
def test_a_larger_cap_goes_on_from_where_the_run_ended(cache):
    model = Simulated()
    first = search(1500, model=model, out="run", cache=cache)
    second = search(6000, model=model, out="run", cache=cache)
    assert len(set(model.asked)) == len(model.asked) or not cache
    assert [stage.usage for stage in second.stages[: len(first.stages)]] == [
        stage.usage for stage in first.stages
    ]
    assert 5400 <= second.usage.calls <= 6000
    assert skill_of(second.best.instruction) > skill_of(first.best.instruction)
    assert (first.test.look, first.test.level) == (1, 0.95)
    assert (second.test.look, second.test.level) == (2, 0.975)
    tested = [one.example.input for one in second.outcomes]
    assert tested[: first.test.n] == [one.example.input for one in first.outcomes]
    finalists = {skill_of(first.best.instruction), skill_of(second.best.instruction), 0}
    assert {skill_of(prompt) for prompt, asked in model.asked if asked in set(tested)} == finalists
    assert sorted(path.name for path in Path("run").glob("table*")) == ["table-2.json"]


def test_the_same_winner_on_the_same_examples_is_no_new_look():
    settings = {
        "prompt": "Use skill 250.",
        "rows": 100,
        "model": Simulated(own_luck=0),
        "proposer": steady(100),
        "out": "run",
    }
    first, second = search(**settings), search(5000, **settings)
    assert (second.leg, second.test) == (2, first.test)


class Interrupted(Simulated):
    def __init__(self, after):
        super().__init__()
        self.after = after

    def generate(self, requests, on_result=None):
        if self.calls > self.after:
            raise KeyboardInterrupt
        return super().generate(requests, on_result)

    def cost_usd(self, input_tokens, output_tokens):
        return 0.0


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize(("after", "cap"), [(100, 6000), (2500, 6000), (2500, 4600)])
def test_an_interrupted_search_goes_on_under_another_cap(finished, after, cap):
    if finished:
        search(1000, out="run")
    events = []
    with pytest.raises(KeyboardInterrupt):
        search(5000, out="run", model=Interrupted(after), on_event=events.append)
    with pytest.raises(KeyboardInterrupt):
        search(cap, out="run", model=Interrupted(50))
    result = search(cap, out="run")
    assert (result.status, result.test.verdict, result.test.n >= 100) == (
        "complete",
        "better",
        True,
    )
    assert 0.8 * cap <= result.usage.calls <= cap
    before = [event.metrics["calls"] for event in events if "calls" in event.metrics]
    kept = {stage.usage.calls for stage in result.stages}
    assert after < 1000 or kept >= set(before[: len(before) // 2])


def test_scores_from_a_metric_that_has_changed_are_not_used():
    Path("graded.py").write_text("def score(answer, expected): return 0.3 * (answer == expected)")
    search(500, out="run", metric="graded:score")
    Path("graded.py").write_text("def score(answer, expected): return answer == expected")
    with pytest.raises(ape.InputError, match="metric or verifier has changed"):
        search(3000, out="run", metric="graded:score")


def test_a_larger_cap_runs_the_papers_method_at_its_full_size():
    small, full = (search(cap, preset="paper", out="run") for cap in (250, 20_000))
    assert small.best.n < full.best.n == full.test.n == 200
    assert full.test.look == 2


def test_a_proposer_that_only_repeats_itself_ends_the_search():
    proposer = Scripted(lambda text, seed: "Use skill 500.")
    result = search(2000, proposer=proposer, demos={"max": 0})
    assert (result.ending, result.best.n < 200, proposer.calls < 350) == (
        "no_more_gains",
        True,
        True,
    )


def test_an_interrupted_continuation_loses_nothing():
    search(1000, out="whole")
    whole, first = search(4000, out="whole"), search(1000, out="run")
    with pytest.raises(KeyboardInterrupt):
        search(4000, out="run", model=Interrupted(800))
    assert ape.SearchResult.load(first.folder) == first
    assert outcome(storable(search(4000, out="run"))) == outcome(storable(whole))


@pytest.mark.parametrize("calls", [None, 20, 900, 1500, 1510])
def test_a_cap_that_adds_no_room_leaves_the_result_as_it_is(calls):
    first = search(1500, out="run")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    model = Simulated()
    assert search(calls, out="run", model=model) == first
    assert not model.calls
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before


def test_the_report_and_the_exports_are_renewed_and_the_old_ones_kept():
    search(500, out="run")
    ape.write_report("run"), ape.write_exports("run")
    Path("run/export/prompt.txt").write_text("my own edit")
    result = search(3000, out="run")
    assert result.best.instruction in Path("run/report.html").read_text()
    assert Path("run/export/prompt.txt").read_text() == ape.export(result)
    assert Path("run/earlier-1/export/prompt.txt").read_text() == "my own edit"
    assert json.loads(Path("run/config.json").read_text())["budget"]["calls"] == 3000
