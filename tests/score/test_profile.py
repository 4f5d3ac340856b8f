from pathlib import Path

import pytest

from ape import Example
from ape.data.reading import read_examples
from ape.score.profile import profile_answers

SAMPLES = Path(__file__).parents[2] / "configs" / "data"


def profile(answers):
    return profile_answers([Example(f"input {n}", answer) for n, answer in enumerate(answers)])


@pytest.mark.parametrize(
    ("answers", "metric"),
    [
        (["yes", "no"] * 5, "choice"),
        (["1", "2", "3", "4", "5"] * 2, "choice"),
        ([str(n % 50) for n in range(500)], "number"),
        (["1,234.5", "-3", "12"], "number"),
        (["007", "012", "45"], "exact_match"),
        ([f"{n} {month}" for n, month in enumerate(["May", "June"] * 5, 1)], "exact_match"),
        (["05", *map(str, range(30))], "number"),
        (["pos", "neg"] * 10 + ["no\nidea"], "choice"),
        (["cold", "short", "slow"], "exact_match"),
        (['{"a": 1}', "[]"] * 5, "json"),
        (["The payload is on its way.", "We have refunded the order."], "f1"),
        (["荷物は明日の午前中に届く予定です。", "ご注文の代金は返金いたしました。"], "f1"),
    ],
)
def test_the_metric_fits_the_answers(answers, metric):
    assert profile(answers).metric == metric


def test_labels_are_listed_once_in_their_commonest_case():
    assert profile(["Spam", "spam", "spam", "ham", "ham", "rare"]).labels == ("ham", "rare", "spam")


def test_duplicated_rows_do_not_make_labels():
    assert profile_answers([Example(word, word[::-1]) for word in ("ab", "cd")] * 9).labels == ()


def test_a_long_answer_has_room_even_among_short_ones():
    long = "Ξεχάσατε τον κωδικό;\n" * 40
    found = profile(["a", "b", "c", long])
    assert found.multiline
    assert found.max_tokens > len(long)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("tickets.csv", "label"), ("orders.jsonl", "json"), ("vouvoiement.csv", "text")],
)
def test_the_sample_files(name, kind):
    assert profile_answers(read_examples(SAMPLES / name).examples).kind == kind


def test_answers_that_f1_cannot_grade():
    sorting = [Example(f"e{n} d c b a", f"a b c d e{n}") for n in range(10)]
    emails = [Example(str(n), f"someone.with.a.long.name{n}@mail.example") for n in range(10)]
    assert profile_answers(sorting).metric == "edits"
    assert profile_answers(emails).metric == "exact_match"
