"""Which prompt a search returns, and what it shows beside it."""

import pytest

import ape
from benchmarks.search.verdict import simulate
from tests.simulation import Scripted, Simulated, improving, questions, skill_of, steady

PLAIN = {"reflect": {"rounds": 0}, "demos": {"max": 0}, "cache": False}
PADDING = " Take great care over each and every part of it." * 4


def two_kinds(short, long):
    def write(text, seed):
        return f"Use skill {long if seed % 2 else short} by method {seed}.{PADDING * (seed % 2)}"

    return Scripted(write)


def test_the_longer_better_candidate_wins():
    results = [
        ape.search(
            questions(200), model=Simulated(1, n), proposer=two_kinds(800, 950), seed=n, **PLAIN
        )
        for n in range(40)
    ]
    assert sum(skill_of(result.best.instruction) == 0.95 for result in results) >= 38


class Coached(Simulated):
    """Demos add `gain` to any instruction."""

    def __init__(self, gain):
        super().__init__(own_luck=0, world=gain)
        self.gain = gain

    def is_right(self, prompt, question):
        skill = round(1000 * skill_of(prompt)) + self.gain * ("Output:" in prompt)
        return super().is_right(f"skill {skill}", question)


@pytest.mark.parametrize(("gain", "has_demos"), [(6, False), (150, True)])
def test_demos_stay_only_if_they_are_really_ahead(gain, has_demos):
    result = ape.search(questions(400), model=Coached(gain), proposer=steady())
    finalists = [c for c in result.candidates if c.n == result.best.n]
    assert max(finalists, key=lambda candidate: candidate.score).demos
    assert bool(result.best.demos) == has_demos


@pytest.mark.parametrize(("skill", "origin"), [(600, "user"), (750, "forward")])
def test_the_users_prompt_keeps_a_tie(skill, origin):
    own = "Use skill 600."
    result = ape.search(
        questions(400), model=Simulated(0), proposer=steady(skill), prompt=own, **PLAIN
    )
    assert result.best.origin.startswith(origin)


def test_a_better_instruction_is_found_behind_a_leader_with_demos():
    def write(text, seed):
        is_late = "examples wrong" in text and proposer.calls > 48
        return f"Use skill {400 if is_late else 300} by method {seed}."

    proposer = Scripted(write)
    result = ape.search(
        questions(400), model=Coached(300), proposer=proposer, budget={"calls": 5000}
    )
    assert result.best.origin == "reflect+demos"


def test_reflection_sees_the_reply_and_the_metrics_feedback():
    def metric(answer, expected):
        return float(answer == expected), f"It should end in {expected[1:]}"

    proposer = steady()
    ape.search(questions(100), model=Simulated(), proposer=proposer, metric=metric)
    reflections = [text for text in proposer.texts if "examples wrong" in text]
    assert len(reflections) >= 8
    assert all(
        t.count("The model wrote: pass\nFeedback: It should end in") == 4 for t in reflections
    )


def test_with_no_prompt_the_commonest_answer_and_random_demos_are_shown():
    rows = [(f"q{n}", "a0" if n % 4 == 0 else f"a{n}") for n in range(200)]
    model = Coached(1000)
    result = ape.search(rows, model=model, proposer=steady(), metric="exact_match", **PLAIN)
    commonest = sum(one.example.output == "a0" for one in result.outcomes) / result.test.n
    expected = {"commonest_answer": commonest, "random_demos": 1 - commonest}
    assert result.test.references == pytest.approx(expected, abs=0.02)
    assert {prompt.count("Output:") for prompt, _ in model.asked} == {0, 5}
    assert not ape.search(
        rows, model=model, proposer=steady(), prompt="Go.", **PLAIN
    ).test.references


def test_continued_runs_seldom_give_a_false_better():
    runs = [simulate(0.2, 0.2, 60, seed, (300, 600, 900)) for seed in range(40)]
    assert sum(results[-1].test.look for results in runs) > 60
    assert (
        sum(any(r.test.verdict == "better" for r in results) for results in runs) <= 4
    )  # 5% of 40 is 2.


def test_reflection_sees_whole_replies_where_the_race_ended_them_early():
    class Local(Simulated):
        def supports(self, feature):
            return feature == "prefill"

        def generate(self, requests, on_result=None):
            early = ape.Generation("no", "settled")
            return [early if r.stop_rule else ape.Generation("no idea at all") for r in requests]

    proposer = steady()
    ape.search(questions(60), model=Local(), proposer=proposer)
    assert proposer.texts[-1].count("The model wrote: no idea at all") == 4


def test_each_round_starts_on_other_examples():
    model = Simulated()
    result = ape.search(questions(400), model=model, proposer=improving(200), references=False)

    def first_question(is_entrant):
        return next(question for prompt, question in model.asked if is_entrant(prompt))

    reflected = [c.instruction for c in result.candidates if c.origin == "reflect"]
    firsts = {
        first_question(lambda prompt: any(text in prompt for text in reflected)),
        first_question(lambda prompt: "Output:" in prompt),
    }
    assert len(firsts) == 2
