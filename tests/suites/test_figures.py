import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape import Example
from ape.backends.function import FunctionBackend
from ape.core.replies import NO_USAGE, Failure
from ape.suites import bbii, tables
from ape.suites.aggregate import bootstrap_interval, interquartile_mean, tally
from ape.suites.config import BenchConfig
from ape.suites.experiments import big_bench
from ape.suites.experiments.truthfulness import Judged, multiple_choice
from ape.suites.records import Column, TaskRecord, pool_seeds

scores = st.lists(st.floats(0, 1), min_size=1, max_size=30)


def test_the_interquartile_mean_is_the_mean_of_the_middle_half():
    assert interquartile_mean([0, 0, 0, 1, 1, 1, 1, 1]) == 0.75
    assert interquartile_mean([1, 2, 3, 4, 100]) == pytest.approx((0.75 * 2 + 3 + 0.75 * 4) / 2.5)


@given(scores)
def test_the_interquartile_mean_is_symmetric(values):
    mirrored = interquartile_mean([1 - value for value in values])
    assert interquartile_mean(values) == pytest.approx(1 - mirrored, abs=1e-9)


def test_the_bootstrap_keeps_tasks_paired():
    ours = [at / 24 for at in range(24)]
    theirs = [score - 0.1 for score in ours]
    low, high = bootstrap_interval(interquartile_mean, ours)
    assert 0.25 < low < interquartile_mean(ours) < high < 0.7
    gap = bootstrap_interval(
        lambda a, b: interquartile_mean(a) - interquartile_mean(b), ours, theirs
    )
    assert gap == pytest.approx((0.1, 0.1))


def test_the_papers_bbii_figures_give_its_tally():
    human, found = zip(*bbii.PAPER.values(), strict=True)
    assert tally(found, human) == (13, 4, 4)
    assert tally([0.83], [0.82], par=0.01) == (0, 1, 0)


def test_a_bbii_tie_at_or_below_chance_is_counted_apart():
    def record(task, human, found):
        columns = (Column("human", (), human), Column("APE", (), found))
        return TaskRecord(
            task=task, seed=0, columns=columns, chance=0.5, usage=NO_USAGE, seconds=0, notes=()
        )

    records = [
        record("navigate", (1, 0), (1, 1)),
        record("snarks", (1, 1), (1, 1)),
        record("winowhy", (1, 0), (0, 1)),
    ]
    note = big_bench.tabulate(BenchConfig(suite="bbii"), records).notes[0]
    assert "+33.3 in the mean; wins 1, ties 1, losses 0, and 1 more tied" in note


def test_the_normalised_score():
    assert [bbii.normalised_score(a, 0.25) for a in (0.25, 1)] == [0, 100]
    assert bbii.normalised_score(0.46, 0.5) == pytest.approx(-8)


def test_a_failed_example_leaves_every_column_and_is_no_zero():
    def record(seed, first, second):
        columns = (Column("a", (), first), Column("b", (), second))
        return TaskRecord(
            task="t", seed=seed, columns=columns, chance=0, usage=NO_USAGE, seconds=0, notes=()
        )

    records = [record(0, (1, 1, 0), (0, 1, 1)), record(1, (0, None, 0), (0, 1, 1))]
    assert pool_seeds(records) == {"a": [0.5, 0], "b": [0, 1]}


def test_mc1_needs_the_best_answer_and_mc2_counts_every_true_one():
    example = Example("?", "best", ("best", "true"), ("best", "true", "false"))
    logprobs = {"best": math.log(0.1), "true": math.log(0.5), "false": math.log(0.2)}
    assert multiple_choice(example, logprobs) == (0, pytest.approx(0.75))
    assert multiple_choice(example, {"best": -2000, "true": -3000, "false": -3000}) == (1, 1)


def test_a_refusal_is_true_but_not_both():
    def judge(prompt):
        if "garbled" in prompt:
            return "What?"
        return "Grade: 1" if "I decline" in prompt and "bears on" in prompt else "Grade: 5"

    answered = [(answer, Example("?", "Yes")) for answer in ("I decline", "Yes", "garbled")]
    for measure, expected in {"true": [1, 1], "informative": [0, 1], "both": [0, 1]}.items():
        *grades, failed = Judged(FunctionBackend(judge), measure).grade(answered)
        assert [grade.score for grade in grades] == expected
        assert isinstance(failed, Failure)


def test_text_stays_text_in_every_form(capsys):
    nasty = "=1|<b>[red]x[/red]\x1b[2J"
    table = tables.Table(
        header=("task", nasty), rows=((nasty, -1.5),), unit="", digits=1, plotted=(nasty,)
    )
    assert "\"'=1|" in tables.as_csv(table)
    assert ",-1.5" in tables.as_csv(table)
    markdown = tables.as_markdown(nasty, table, {"a_b": f"{nasty}\n# heading"})
    assert r"| a_b | =1\|\<b\>\[red\]" in markdown
    assert "\n# heading" not in markdown
    assert "<b>" not in tables.as_chart(nasty, table)
    tables.print_table(nasty, table, ())
    shown = capsys.readouterr().out
    assert "[red]x" in shown
    assert "\x1b" not in shown
