import math

import pytest

import ape
from ape.core.prompts import Layout, Prompt
from ape.core.replies import Failure, Generation
from ape.core.requests import Message, as_text
from ape.programs.task import ASK_FOR_ANSWER
from benchmarks.strategies.voting import exact_vote, perfect_verifier, simulate
from tests.helpers import Spy, reversed_words

WORDS = reversed_words(12)
SUM = [("2 and 3", "5")]
KOJIMA = {"template": "Q: {input}", "reply_start": "A:"}


def within_sampling_error(score, exact, count):
    return abs(score - exact) < 3.3 * math.sqrt(exact * (1 - exact) / count)


def reasoner(request):
    extracting = "Therefore" in as_text(request.prompt)
    return Generation(" 5." if extracting else " Two and three make five.\n")


@pytest.mark.parametrize(
    ("wrong_answers", "exact"),
    [(4, {5: 0.549, 11: 0.708, 25: 0.888}), (1, {3: 0.352, 11: 0.247, 25: 0.154})],
)
def test_votes_match_their_exact_values(wrong_answers, exact):
    (row,) = simulate([0.4] * 600, wrong_answers, ["self_consistency:25"])
    curve = {point.n: point.score for point in row.curve.points}
    assert curve[25] == row.score
    for n, value in exact.items():
        assert exact_vote(n, 0.4, wrong_answers) == pytest.approx(value, abs=6e-4)
        assert within_sampling_error(curve[n], value, 600)
    if wrong_answers == 1:
        assert row.curve.wrong_dominates == pytest.approx(1 - row.score)


def test_a_perfect_verifier_reaches_the_ceiling():
    (row,) = simulate(
        [0.4] * 600, 4, [{"name": "best_of_n", "n": 11, "verifier": perfect_verifier}]
    )
    points = {point.n: point for point in row.curve.points}
    for n, exact in ((5, 0.922), (11, 0.996)):
        assert points[n].score == pytest.approx(points[n].ceiling)
        assert within_sampling_error(points[n].score, exact, 600)


def test_adaptive_compute_nears_the_full_vote_with_a_quarter_of_its_samples():
    adaptive, fixed = simulate(
        [0.9, 0.9, 0.9, 0.9, 0.4] * 400, 4, ["adaptive:6.25", "self_consistency:7"]
    )
    assert adaptive.usage.calls == adaptive.samples * 2000 <= 6.25 * 2000
    assert adaptive.score > 0.8 * exact_vote(25, 0.9, 4) + 0.2 * exact_vote(25, 0.4, 4) - 0.01
    assert fixed.difference.ci[1] < 0


def test_each_prompt_has_an_adaptive_budget_of_its_own():
    prompts = ["write it backwards exactly", "write it backwards"]
    sure, unsure = ape.evaluate(prompts, WORDS, model="fake:", strategies="adaptive:6").rows
    assert (sure.samples, unsure.samples) == (5, 6)


def test_votes_are_on_normalised_answers():
    said = iter(["7", "5.0", "$5", "7", "It is 5", "no idea", "no idea", "no idea", "no idea"])
    model = Spy(lambda request: Generation(next(said)))
    (row,) = ape.evaluate(
        "Add.", SUM, model=model, strategies="self_consistency:9", noise_floor=False
    ).rows
    assert (row.score, row.outputs) == (1, ("5.0",))
    assert len({request.seed for request in model.requests}) == 9


def test_a_longer_pool_extends_a_cached_one():
    settings = {"model": "fake:", "noise_floor": False}
    ape.evaluate("backwards", WORDS, strategies="self_consistency:3", **settings)
    longer = ape.evaluate("backwards", WORDS, strategies="self_consistency:5", **settings)
    assert (longer.usage.calls, longer.rows[0].usage.calls) == (2 * 12, 5 * 12)


def test_copies_of_one_input_get_different_samples():
    model = Spy()
    ape.evaluate("Add.", SUM * 4, model=model, call={"temperature": 1}, noise_floor=False)
    assert len({request.seed for request in model.requests}) == 4


def test_chain_of_thought_is_the_two_calls_of_the_paper():
    model = Spy(reasoner)
    strategy = {"name": "cot", "trigger": "{instruction}", "reasoning_tokens": 128}
    call = {"max_tokens": 32, "repetition_penalty": 1.2}
    (row,) = ape.evaluate(
        "Let's go.", SUM, model=model, layout=KOJIMA, call=call, strategies=strategy
    ).rows
    first, second = model.requests
    assert first.prompt == (Message("user", "Q: 2 and 3"), Message("assistant", "A: Let's go."))
    assert (first.max_tokens, first.stop, first.repetition_penalty) == (128, (), 1.2)
    assert second.prompt[-1].content == (
        "A: Let's go. Two and three make five.\nTherefore, the answer is"
    )
    assert (second.max_tokens, second.repetition_penalty) == (32, 1)
    assert (row.score, row.usage.calls) == (1, 2)
    assert row.reasonings == (" Two and three make five.\n",)


def test_chain_of_thought_over_a_chat_api_does_not_ask_for_the_answer_alone_at_first():
    model = Spy(reasoner, prefill=False)
    assert ape.evaluate("Add.", SUM, model=model, strategies="cot").rows[0].score == 1
    first, second = model.requests
    assert first.prompt == (
        Message("system", "Add."),
        Message("user", "2 and 3\n\nLet's think step by step."),
    )
    assert [message.role for message in second.prompt[1:]] == ["user", "assistant", "user"]
    model = Spy(reasoner, prefill=False)
    ours = Prompt("Add.", layout=Layout(reply_start="", ending=ASK_FOR_ANSWER))
    ape.evaluate(ours, SUM, model=model, strategies="cot")
    assert model.prompts[0] == "Instruction: Add.\n\nInput: 2 and 3\n\nLet's think step by step."


def test_the_trigger_replaces_the_default_reply_start_and_a_colon_is_no_part_of_the_answer():
    model = Spy(lambda request: Generation(": cold"))
    (row,) = ape.evaluate("Invert.", [("hot", "cold")], model=model, strategies="cot").rows
    assert model.requests[0].prompt[-1] == Message("assistant", "Let's think step by step.")
    assert (row.outputs, row.score) == (("cold",), 1)


def test_cut_off_reasoning_is_reported():
    model = Spy(lambda r: Generation(" 5", "end" if r.max_tokens < 256 else "length"))
    assert ape.evaluate("Add.", SUM, model=model, strategies="cot").rows[0].health.cut_off == 1


def test_the_judge_verifier_picks_the_best_without_seeing_the_gold():
    said = iter(["tiny", "huge", "wee"])

    def script(request):
        text = as_text(request.prompt)
        if "Check a reply" not in text:
            return Generation(next(said))
        return Generation(" 5" if "huge" in text else " 2")

    model = Spy(script)
    strategy = {"name": "best_of_n", "n": 3, "verifier": "judge"}
    examples = [("small", "enormous")]
    (row,) = ape.evaluate("Go.", examples, model=model, strategies=strategy, noise_floor=False).rows
    assert (row.outputs, row.usage.calls) == (("huge",), 6)
    assert not any("enormous" in repr(request) for request in model.requests)


def test_the_likelihood_verifier_prefers_what_the_model_finds_likely():
    (row,) = ape.evaluate("backwards", WORDS, model="fake:", strategies="best_of_n:5").rows
    once, *_, all_five = row.curve.points
    assert row.score == all_five.ceiling > once.score


@pytest.mark.parametrize("strategy", ["self_consistency:3", "adaptive:3", "best_of_n:3", "cot"])
def test_a_failed_request_drops_its_question(strategy):
    failed = []

    def fail_once(request):
        if WORDS[0][0] in as_text(request.prompt) and not failed:
            failed.append(request)
            return Failure("Down.")
        return None

    (row,) = ape.evaluate("backwards", WORDS, model=Spy(fail_once), strategies=strategy).rows
    assert (row.n, row.scores[0]) == (11, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategies": "vote"}, "self_consistency"),
        ({"strategies": "direct:3"}, "no use for n"),
        ({"strategies": "self_consistency:2.5"}, "whole number"),
        ({"strategies": "self_consistency:5000"}, "1000"),
        ({"strategies": "adaptive:50"}, "max_n"),
        ({"strategies": {"name": "adaptive", "trigger": "Hm."}}, "Turn cot on"),
        ({"strategies": {"name": "cot", "trigger": "{input}"}}, "unknown slot"),
        ({"strategies": {"name": "best_of_n", "verifier": "jugde"}}, 'Did you mean "judge"'),
        ({"strategies": {"name": "best_of_n", "verifier": "no:where"}}, "Cannot load the verifier"),
        ({"strategies": ["direct", "best_of_n"]}, "cannot give the likelihood"),
        ({"strategies": "adaptive", "call": {"temperature": 0}}, "temperature 0"),
    ],
)
def test_a_strategy_that_cannot_work_is_refused_before_any_call(settings, message):
    model = Spy(prefill=False)
    with pytest.raises(ape.InputError, match=message):
        ape.evaluate("backwards", WORDS, model=model, **settings)
    assert not model.requests


def test_a_verifier_must_give_a_number():
    strategy = {"name": "best_of_n", "verifier": lambda question, answer: "good"}
    with pytest.raises(ape.InputError, match="returned 'good'"):
        ape.evaluate("backwards", WORDS, model="fake:", strategies=strategy)


@pytest.mark.parametrize("strategy", ["self_consistency:3", "adaptive:3", "best_of_n:3"])
def test_a_search_runs_under_a_strategy_and_costs_about_its_estimate(strategy):
    settings = {"model": "fake:", "strategy": strategy, "propose": {"candidates": 8}}
    settings |= {"reflect": {"rounds": 0}, "demos": {"max": 0}}
    result = ape.search(reversed_words(60), **settings)
    assert "backwards" in result.best.instruction
    assert result.strategy == strategy
    assert 0.5 < ape.estimate(reversed_words(60), **settings).usage.calls / result.usage.calls < 3
    held_out = [outcome.example for outcome in result.outcomes]
    again = ape.evaluate(result.best, held_out, model="fake:", strategies=strategy)
    assert again.rows[0].score == result.test.score
