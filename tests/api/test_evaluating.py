import json

import pytest

import ape
from ape.core.prompts import Layout, Prompt
from ape.core.replies import Failure, Generation
from ape.core.requests import as_text
from ape.core.seeds import derive_seed
from ape.core.statistics import paired_interval
from tests.backends.remote.server import Server
from tests.helpers import Spy, failing_on, reversed_words

WORDS = reversed_words(40)
GOOD, FAIR, BAD = "write it backwards exactly", "write it backwards", "say hello"


class Priced(Spy):
    def __init__(self, price):
        super().__init__()
        self.name, self.price = f"priced at {price}", price

    def cost_usd(self, input_tokens, output_tokens):
        return self.price


def test_rows_are_compared_with_the_first_on_the_same_examples():
    result = ape.evaluate([FAIR, GOOD, FAIR], WORDS, model="fake:")
    fair, good, twin = result.rows
    assert (good.prompt, good.score, good.n, good.usage.calls) == (GOOD, 1, 40, 40)
    assert good.outputs == tuple(answer for _, answer in WORDS)
    assert (good.difference.gain, *good.difference.ci) == paired_interval(good.scores, fair.scores)
    assert (fair.difference, good.difference.noise, twin.difference.noise) == (None, False, True)
    assert (twin.scores, result.usage.calls) == (fair.scores, 80)
    stored = json.loads((result.folder / "eval.json").read_text())
    assert (stored["version"], stored["rows"][1]["score"]) == (1, 1)


def test_the_grid_is_models_by_strategies_by_calls_by_prompts():
    rows = ape.evaluate(
        [GOOD, BAD],
        WORDS[:3],
        model=[Priced(1e-4), Priced(2e-4)],
        strategies=["direct", "cot"],
        call={"max_tokens": 9, "stop": "."},
        calls=[{}, {"max_tokens": 1}],
    ).rows
    assert len(rows) == 16
    assert rows[3].label == f"{BAD} | priced at 0.0001 | direct | max_tokens=1"
    assert rows[3].call == {"max_tokens": 1, "stop": (".",)}
    assert (rows[0].health.cut_off, rows[2].health.cut_off) == (0, 3)
    assert (rows[4].strategy, rows[8].model) == ("cot", "priced at 0.0002")


def test_every_call_setting_reaches_the_model():
    call = {"temperature": 0.5, "top_p": 0.9, "top_k": 7, "max_tokens": 11, "stop": ("x",)}
    call |= {"repetition_penalty": 1.1, "frequency_penalty": 0.2, "presence_penalty": 0.3}
    model = Spy()
    ape.evaluate(GOOD, WORDS[:1], model=model, calls=[call])
    assert {name: getattr(model.requests[0], name) for name in call} == call
    assert model.requests[0].optional == ()


def test_the_frontier_weighs_dollars_where_they_are_known_and_else_tokens():
    priced = ape.evaluate([GOOD, BAD], WORDS, model=[Priced(2e-4), Priced(1e-4)])
    assert priced.cost_unit == "usd"
    assert [row.frontier for row in priced.rows if row.prompt == GOOD] == [False, True]
    free = ape.evaluate([GOOD, f"{GOOD} and so on and so forth", BAD], WORDS, model="fake:")
    assert free.cost_unit == "tokens"
    assert [row.frontier for row in free.rows] == [True, False, True]


def test_a_row_costs_the_same_from_the_cache():
    first, again = (ape.evaluate(GOOD, WORDS, model="fake:") for _ in range(2))
    assert again.rows == first.rows
    assert (again.usage.calls, again.cached_calls) == (0, 40)


def test_a_difference_inside_the_gap_between_seeds_is_noise():
    first_seeds = {derive_seed(derive_seed(0, word, 0), 0) for word, _ in WORDS}

    def lucky_once(request):
        return Generation("?") if request.temperature and request.seed not in first_seeds else None

    calls = [{"max_tokens": 1}, {"temperature": 1}]
    greedy, sampled = ape.evaluate(GOOD, WORDS, model=Spy(lucky_once), calls=calls).rows
    assert (greedy.seed_gap, sampled.seed_gap, sampled.usage.calls) == (None, 1, 40)
    assert sampled.difference.ci[0] > 0
    assert sampled.difference.noise


def test_an_example_that_fails_in_one_row_leaves_all_rows():
    result = ape.evaluate([GOOD, FAIR], WORDS, model=Spy(failing_on(f"{FAIR}\n{WORDS[5][0]}")))
    assert [(row.n, row.scores[5], row.usage.calls) for row in result.rows] == [(39, None, 39)] * 2
    assert result.rows[0].score == 1
    assert "1 examples are left out" in result.notes[-1]


def test_a_failed_grade_is_not_a_zero():
    def judge(request):
        text = as_text(request.prompt)
        if "Grade" in text:
            return Failure("Down.") if WORDS[0][0] in text else Generation(" 5")
        return None

    (row,) = ape.evaluate(GOOD, WORDS, model=Spy(judge), metric="judge").rows
    assert (row.n, row.score, row.usage.calls) == (39, 1, 39)


def test_a_row_that_always_fails_is_left_out_and_fails_the_check():
    result = ape.evaluate([GOOD, BAD], WORDS, model=Spy(failing_on(BAD)), fail_under=0.5)
    assert [row.n for row in result.rows] == [40]
    assert result.shortfalls == (f'"{BAD}" did not finish.',)
    with pytest.raises(ape.RunError, match="Down"):
        ape.evaluate(BAD, WORDS, model=Spy(failing_on(BAD)))


def test_the_check_does_not_pass_on_examples_that_it_never_saw():
    model = Spy(failing_on(WORDS[0][0]))
    assert ape.evaluate(GOOD, WORDS, model=model, fail_under=0.975).passed
    assert "could be under" in ape.evaluate(GOOD, WORDS, model=model, fail_under=1).shortfalls[0]


def test_a_spent_budget_leaves_whole_pairs_or_whole_rows():
    pairs = ape.evaluate([GOOD, FAIR], WORDS, model=Spy(), budget={"calls": 21})
    assert (pairs.status, [row.n for row in pairs.rows]) == ("budget_exhausted", [10, 10])
    calls = [{}, {"max_tokens": 5}]
    whole = ape.evaluate(GOOD, WORDS, model=Spy(), calls=calls, budget={"calls": 50})
    assert (whole.status, [row.n for row in whole.rows]) == ("budget_exhausted", [40])
    assert "budget ran out" in whole.notes[-1]


def test_a_prompt_object_runs_as_it_is():
    model, examples = Spy(), [ape.Example(*pair) for pair in WORDS]
    prompt = Prompt(GOOD, (examples[0],), Layout(system="Be brief."))
    result = ape.evaluate(prompt, examples, model=model)
    assert model.requests[1].prompt == prompt.for_example(examples[1])
    assert "also a prompt's demos" in result.notes[-1]
    with pytest.raises(ape.InputError, match="begins the model's reply"):
        ape.evaluate(prompt, examples, model=Spy(prefill=False))


def test_functions_serve_as_model_metric_and_requirement():
    (row,) = ape.evaluate(
        "{input}",
        WORDS,
        model=lambda prompt: "No. No.",
        metric=lambda answer, expected: 0.25,
        require_function=lambda text: text == "No.",
        max_examples=10,
    ).rows
    assert (row.n, row.score, row.health.repetition, row.health.usable) == (10, 0.25, 0.5, 1)


def test_strategies_run_over_an_api(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    with Server() as server:
        direct, _, vote = ape.evaluate(
            GOOD,
            WORDS[:4],
            models={"model": "openai:local", "options": {"base_url": server.url}},
            strategies=["direct", "cot", "self_consistency:3"],
        ).rows
    assert (direct.score, vote.score, vote.health.replies) == (1, 1, 12)


@pytest.mark.parametrize(
    ("prompts", "settings", "message"),
    [
        ([], {}, "No prompt"),
        (WORDS, {}, "prompts first"),
        (GOOD, {"model": None}, "No model"),
        (GOOD, {"calls": [{"temprature": 1}]}, 'Did you mean "temperature"'),
        (GOOD, {"calls": [{"top_p": 0.5}]}, "do nothing in greedy"),
        (GOOD, {"calls": [{"stop": [""]}]}, "stop sequence"),
        (GOOD, {"calls": []}, "at least 1"),
        (GOOD, {"fail_under": 80}, "less than or equal to 1"),
        (GOOD, {"require": "x", "require_function": str}, "both set"),
        ([GOOD] * 501, {"calls": [{}, {}]}, "1,002 rows"),
    ],
)
def test_bad_input_is_explained(prompts, settings, message):
    with pytest.raises(ape.InputError, match=message):
        ape.evaluate(prompts, WORDS, **{"model": "fake:", **settings})
