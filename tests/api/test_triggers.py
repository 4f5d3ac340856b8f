import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ape
from ape.core.requests import as_text
from ape.core.templates import escape, fill

SUMS = [(f"{a} and {b}", str(a + b)) for a in range(10, 18) for b in range(20, 30)]
GAPS = [" guess. Then", " add 3 to 4.", " Let's be thorough: first", " hurry.", "", " rest."]
GAPS += [" find the missing words.", " ____ it out."]
GAPS += [" ... [first words here]", " <opening>", " ... In sum, it is done.", " ... Let's rest."]


class Reasoner(ape.Backend):
    """Always right when thorough; after the usual trigger, right only on even sums."""

    def __init__(self, local=True, able=True):
        self.local, self.able, self.prompts, self.scored = local, able, [], []

    def supports(self, feature):
        return self.local and feature in ("score", "prefill")

    def generate(self, requests, on_result=None):
        self.prompts += [as_text(request.prompt) for request in requests]
        return [ape.Generation(self._reply(as_text(r.prompt), r.seed or 0)) for r in requests]

    def score(self, requests, on_result=None):
        self.scored += requests
        return [ape.Likelihood(-1 if "thorough" in as_text(r.prompt) else -5) for r in requests]

    def _reply(self, prompt, seed):
        if "The text above" in prompt or "____" in prompt:
            return GAPS[seed % len(GAPS)]
        if "Therefore" in prompt:
            return re.search(r"It makes (\d+)", prompt)[1]
        total = sum(map(int, re.search(r"(\d+) and (\d+)", prompt).groups()))
        right = "thorough" in prompt or (self.able and "step by step" in prompt and total % 2 == 0)
        return f" It makes {total if right else 0}."


def test_the_likeliest_trigger_for_correct_chains_wins():
    model = Reasoner()
    result = ape.search(SUMS, model=model, find="trigger", prompt="Add {these}.")
    assert (result.scorer, result.best.instruction) == ("logprob", "Let's be thorough.")
    found = {candidate.instruction for candidate in result.candidates}
    assert found == {"Let's be thorough.", "Let's guess.", "Let's hurry.", "Let's rest."}
    assert not any(request.continuation == " It makes 0." for request in model.scored)
    assert result.baseline.instruction == "Let's think step by step."
    assert (result.test.score, result.test.verdict) == (1, "better")

    question = result.outcomes[0].example.input
    expected = f"Add {{these}}.\n{question}\nLet's be thorough."
    assert result.best.render(question) == expected
    assert expected in model.prompts
    assert ape.SearchResult.load(result.folder).best.render(question) == expected


@pytest.mark.parametrize("preset", [{}, {"preset": "paper"}])
def test_a_trigger_names_nothing_of_the_question_that_suggested_it(preset):
    class Particular(Reasoner):
        def _reply(self, prompt, seed):
            if "The text above" not in prompt:
                return super()._reply(prompt, seed)
            thing = re.search(r"boxes of (\w+)", prompt)[1]
            return f" be thorough with the {thing}." if seed % 2 else " count the boxes."

    rows = [
        (f"{q} boxes of {chr(97 + n % 26) * (3 + n // 26)}", a) for n, (q, a) in enumerate(SUMS)
    ]
    result = ape.search(rows, model=Particular(), find="trigger", **preset)
    assert [candidate.instruction for candidate in result.candidates] == ["Let's count the boxes."]


def test_no_question_is_used_twice():
    model = Reasoner()
    result = ape.search(SUMS, model=model, find="trigger")

    def questions(texts):
        return {re.search(r"\d+ and \d+", text)[0] for text in texts}

    shown = questions(
        prompt for prompt in model.prompts if "The text above" in prompt or "____" in prompt
    )
    ranked = questions(as_text(request.prompt) for request in model.scored)
    tested = {outcome.example.input for outcome in result.outcomes}
    assert shown and ranked
    assert len(shown | ranked | tested) == len(shown) + len(ranked) + len(tested)


@pytest.mark.parametrize("abilities", [{"local": False}, {"able": False}])
def test_accuracy_ranks_where_likelihood_cannot(abilities):
    model = Reasoner(**abilities)
    result = ape.search(SUMS, model=model, find="trigger")
    assert (result.scorer, result.best.instruction) == ("accuracy", "Let's be thorough.")
    assert result.best.render(result.outcomes[0].example.input) in model.prompts


def test_a_dry_run_counts_the_chains_and_calls_nothing():
    model = Reasoner()
    assert ape.estimate(SUMS, model=model, find="trigger").parts["chains"].calls == 2 * 52
    assert not model.prompts


def test_the_budget_covers_the_chains():
    model = Reasoner()
    result = ape.search(SUMS, model=model, find="trigger", budget={"calls": 200})
    assert result.status == "complete"
    assert len(model.prompts) + len(model.scored) <= 200
    model = Reasoner()
    with pytest.raises(ape.InputError, match="too small"):
        ape.search(SUMS, model=model, find="trigger", budget={"calls": 20})
    assert not model.prompts


@pytest.mark.parametrize(
    "settings", [{"scorer": "labels"}, {"strategy": "self_consistency:3"}, {"demos": {"max": 2}}]
)
def test_a_setting_that_does_not_apply_is_refused(settings):
    with pytest.raises(ape.InputError, match="no use for"):
        ape.search(SUMS, model=Reasoner(), find="trigger", **settings)


@given(st.text("{}ab \\", max_size=12))
def test_an_escaped_prompt_comes_back_unchanged(text):
    assert fill(escape(text), {}) == text
