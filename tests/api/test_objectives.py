"""The race and the verdict follow the objective, which by default sees a rare label."""

import re

import pytest

import ape
from ape.report.terminal import print_findings
from benchmarks.search.rare_labels import measure
from tests.simulation import Scripted, luck

ROWS = [(f"case {n}", "fine" if n % 20 else "fraud") for n in range(800)]
NEVER, CAREFUL, ALARMED = "Never say fraud.", "Catch all fraud.", "Shout fraud."


def model(prompt):
    number = int(re.findall(r"case (\d+)", prompt)[-1])
    if NEVER in prompt:
        return "fine"
    alarms = 0.9 if ALARMED in prompt else 0.15
    return "fraud" if not number % 20 or luck(number) < alarms else "fine"


def search(*proposals, **settings):
    proposer = Scripted(lambda text, seed: proposals[seed % len(proposals)])
    return ape.search(ROWS, model=model, proposer=proposer, demos={"max": 0}, **settings)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_prompt_that_never_gives_the_rare_label_is_not_better(preset):
    result = search(NEVER, prompt=CAREFUL, preset=preset)
    assert (result.test.objective, result.best.instruction) == ("macro_f1", CAREFUL)
    assert search(NEVER, prompt=CAREFUL, preset=preset, objective="mean").test.verdict == "better"


def recall(answers, expected):
    return sum(a == e == "fraud" for a, e in zip(answers, expected, strict=True)) / max(
        expected.count("fraud"), 1
    )


@pytest.mark.parametrize("objective", ["macro_f1", "balanced_accuracy", "recall:Fraud", recall])
def test_the_race_follows_the_objective(objective):
    result = search(
        NEVER, CAREFUL, prompt=NEVER, preset="paper", objective=objective, min_precision=0.2
    )
    assert (result.best.instruction, result.test.gain > 0) == (CAREFUL, True)


def test_recall_is_not_bought_with_precision():
    test = search(ALARMED, prompt=NEVER, preset="paper", objective="recall:fraud").test
    assert (test.verdict, "under min_precision" in test.advice) == ("no_clear_difference", True)


def test_labels_are_shown_before_and_after(capsys):
    result = search(CAREFUL, prompt=NEVER, preset="paper")
    before, after = result.test.baseline_labels["fraud"], result.test.labels["fraud"]
    assert (before.recall, before.precision, after.recall, after.n) == (0, None, 1, 10)
    print_findings(result, None)
    assert re.search(
        rf"fraud +10 +- to {after.precision:.2f} +0.00 to 1.00", capsys.readouterr().out
    )


def test_a_gain_is_parted_into_form_and_content():
    def talker(prompt):
        number = int(re.findall(r"case (\d+)", prompt)[-1])
        if "Be brief" in prompt or number % 4 == 0:
            return "ab"[number % 2] * 3
        return "Hard to say." if number % 4 > 1 else "aaa"

    rows = [(f"case {n}", "ab"[n % 2] * 3) for n in range(200)]
    test = ape.search(
        rows, model=talker, proposer=lambda _: "Be brief.", prompt="Go.", preset="paper"
    ).test
    assert test.form_gain == test.baseline_faults["no_answer"] / test.n > test.content_gain > 0
    assert test.form_gain + test.content_gain == pytest.approx(test.gain)


@pytest.mark.parametrize(
    ("objective", "cause"),
    [("macro-f1", "macro_f1"), ("recall:frod", '"fraud"'), (lambda a, e: 7, "returned 7")],
)
def test_a_bad_objective_is_explained(objective, cause):
    with pytest.raises(ape.InputError, match=cause):
        search(NEVER, objective=objective)


def test_the_interval_of_macro_f1_is_honest():
    better, covered = measure((0.6, 0.05), (0.6, 0.05), 100, 100)
    assert (better <= 0.05, covered >= 0.93) == (True, True)
