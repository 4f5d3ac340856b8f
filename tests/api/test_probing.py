import math
import random
from pathlib import Path

import pytest

import ape
from ape.core.replies import Failure, Generation, Likelihood
from ape.core.requests import Message

CONFIG = Path(__file__).parents[2] / "configs/probe/random-number.yaml"


class Die(ape.Backend):
    """Replies with the given chances, and knows them unless `features` says otherwise."""

    def __init__(self, chances, features=("score", "prefill")):
        self.chances, self.features, self.requests = chances, features, []

    def supports(self, feature):
        return feature in self.features

    def generate(self, requests, on_result=None):
        self.requests += requests
        return [self.roll(random.Random(request.seed)) for request in requests]

    def roll(self, rng):
        (reply,) = rng.choices(list(self.chances), list(self.chances.values()))
        return Generation(reply) if isinstance(reply, str) else reply

    def score(self, requests, on_result=None):
        self.requests += requests
        chances = [self.chances.get(request.continuation.strip()) for request in requests]
        return [Likelihood(math.log(chance) if chance else -math.inf) for chance in chances]


@pytest.mark.parametrize("model", [Die({"17": 1}), lambda prompt: "17"])
def test_always_one_number_of_thirty_is_at_0_967(model):
    result = ape.probe("Pick.", "1..30", model=model)
    assert round(result.tv_from_uniform, 3) == 0.967
    assert (result.probabilities["17"], result.probabilities["1"], result.mass) == (1, 0, 1)
    assert (result.most_likely, result.integers["odd"].mass) == ({"17": 1}, 1)


def test_probabilities_are_raw_and_distances_renormalised():
    model = Die({"heads": 0.3, "tails": 0.1, "edge": 0.6})
    result = ape.probe("Flip.", "heads, tails", model=model, target="3,1")
    assert result.probabilities == pytest.approx({"heads": 0.3, "tails": 0.1})
    figures = (result.mass, result.tv_from_uniform, result.tv_from_target)
    assert figures == pytest.approx((0.4, 0.25, 0))
    assert all(request.end_of_turn for request in model.requests)


def test_a_set_with_no_mass_has_no_distance():
    result = ape.probe("Pick.", range(3), model=Die({"no": 1}), samples=20)
    assert (result.mass, result.tv_from_uniform, result.rows[0].sampled.chance_tv) == (
        0,
        None,
        None,
    )


def test_samples_check_the_exact_figures():
    class Loaded(Die):
        def roll(self, rng):
            return Generation(rng.choice("1112x"))

    chances = {"1": 0.4, "2": 0.4, "x": 0.2}
    honest, loaded = ape.probe(
        "Pick.", "1,2", model=[Die(chances), Loaded(chances)], samples=500
    ).rows
    assert honest.sampled.p_value > 0.05 > 1e-6 > loaded.sampled.p_value
    assert list(honest.sampled.other_replies) == ["x"]


def test_a_trailing_newline_is_forgiven_unless_the_samples_check_exact_figures():
    chances = {"1": 0.5, "1\n": 0.5}
    models = [Die(chances), Die(chances, features=())]
    checked, sampled = ape.probe("Pick.", "1", model=models, samples=200).rows
    assert list(checked.sampled.other_replies) == ["1\n"]
    assert (checked.mass, sampled.mass) == (0.5, 1)


def test_sampling_leaves_out_failures_and_gives_no_credit_to_cut_replies():
    chances = {"1": 1, Failure("Down."): 1, Generation("2", "length"): 1}
    result = ape.probe("Pick.", "1,2", model=Die(chances, features=()))
    (row,) = result.rows
    assert (row.method, row.probabilities["2"]) == ("sampled", 0)
    assert row.probabilities["1"] == pytest.approx(0.5, abs=0.1)
    assert f"{300 - row.sampled.n} samples are left out" in result.notes[0]


@pytest.mark.parametrize(
    ("features", "prefill", "begun", "continuation"),
    [
        ((), "", None, "7"),
        ((), "It is ", "It is", " 7"),
        ((), "It is (", "It is (", "7"),
        (("raw_text",), "", "Answer:", " 7"),
    ],
)
def test_the_answer_follows_the_begun_reply(features, prefill, begun, continuation):
    model = Die({"7": 1}, ("score", "prefill", *features))
    ape.probe("Pick {a}.", [7], model=model, prefill=prefill)
    reply = (Message("assistant", begun),) if begun else ()
    assert model.requests[0].prompt == (Message("user", "Pick {a}."), *reply)
    assert model.requests[0].continuation == continuation


@pytest.mark.parametrize(
    ("answers", "settings", "message"),
    [
        (None, {}, "no answers"),
        ("30..1", {}, "backwards"),
        ("1..999999999999", {}, "more than 10,000"),
        ("1..3,2", {}, "twice"),
        ("a,,b", {}, "empty"),
        ("a,b", {"target": [1]}, "2 weights"),
        ("a,b", {"top_p": 2}, "top_p"),
        ("a,b", {"prefill": "It is"}, "cannot have its reply begun"),
    ],
)
def test_bad_input_is_explained(answers, settings, message):
    with pytest.raises(ape.InputError, match=message):
        ape.probe("Pick.", answers, model=Die({"a": 1}, features=()), **settings)


@pytest.mark.real_model
@pytest.mark.parametrize("name", ["SmolLM2-135M", "SmolLM2-135M-Instruct"])
def test_a_real_model_samples_what_the_probe_computes(name):
    pytest.importorskip("transformers")
    model = f"hf:HuggingFaceTB/{name}"
    (row,) = ape.probe(config=CONFIG, model=model, temperature=0.7, top_k=8, samples=500).rows
    assert row.sampled.p_value > 0.01
    assert row.mass > 0.02
    assert row.tv_from_uniform > row.unshaped.tv_from_uniform


def test_answers_and_samples_run_their_prompt_once(tmp_path):
    pytest.importorskip("transformers")
    from tests.backends.hf.tiny import save_tiny_model

    model = ape.load_backend(f"hf:{save_tiny_model(tmp_path)}")
    prompt = "Pick a number. " * 30
    result = ape.probe(prompt, "1..20", model=model, samples=20)
    assert result.usage.input_tokens > 40 * model.count_tokens(prompt)
    assert model.engine.tokens_run < 2 * model.count_tokens(prompt) + 40 * 4
