import math

import pytest

import ape
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.replies import Failure, Likelihood
from ape.programs.loading import make_program
from ape.programs.task import Task
from ape.score.metrics import load_metric
from tests.helpers import Spy, reversed_words


class Believer(Spy):
    def score(self, requests, on_result=None):
        assert all(request.end_of_turn for request in requests)
        chances = {" yes": 0.3, " no": 0.1}
        return [
            Likelihood(math.log(chances[r.continuation]))
            if r.continuation in chances
            else Failure("")
            for r in requests
        ]


def score_one(example):
    task = Task(Believer(), Layout(), load_metric("choice"), {}, 8, labels=("no", "yes"))
    jobs = [(Prompt("Decide."), example)]
    return make_program("labels", task).run(jobs, full=False, advance=lambda: None)[0]


def test_the_score_is_the_right_label_s_share_of_the_labels():
    cell = score_one(Example("?", "No"))
    assert (cell.score, cell.logprob) == pytest.approx((0.25, math.log(0.1)))
    assert cell.output == "yes"


def test_one_failed_label_fails_the_cell():
    assert isinstance(score_one(Example("?", "yes", choices=("yes", "maybe"))), Failure)


def test_a_search_ranks_by_label_probabilities():
    examples = [
        (word[: 3 + at % 3], str(3 + at % 3)) for at, (word, _) in enumerate(reversed_words(90))
    ]
    result = ape.search(examples, model="fake:", scorer="labels")
    assert "length" in result.best.instruction
    assert result.test.verdict == "better"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "closed set"),
        ({"strategy": "cot"}, "writes no answers"),
        ({"model": Spy(prefill=False)}, "cannot give the log-probability"),
    ],
)
def test_a_task_that_does_not_suit_is_refused(settings, message):
    with pytest.raises(ape.InputError, match=message):
        ape.search(reversed_words(60), scorer="labels", **{"model": "fake:", **settings})
