import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.core.replies import Generation
from ape.score.health import check_health, repetition_rate, split_sentences


def names_paris(text):
    return "Paris" in text


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ('Pi is 3.14. He said "no!" Then', ["Pi is 3.14.", 'He said "no!"', "Then"]),
        ("one\n\ntwo", ["one", "two"]),
        ("1. Go.\n2. Go.", ["Go.", "Go."]),
        ("你好。你好。", ["你好。", "你好。"]),
        ("  ", []),
    ],
)
def test_sentences(text, sentences):
    assert split_sentences(text) == sentences


@given(st.integers(1, 30))
def test_a_loop_of_n_sentences_repeats_all_but_one(times):
    assert repetition_rate("It is Paris. " * times) == pytest.approx(1 - 1 / times)


def test_repetition_is_averaged_over_replies():
    replies = [Generation("A cat. a  cat. A dog. A cat."), Generation("A cat."), Generation("")]
    assert check_health(replies).repetition == pytest.approx(0.5 / 3)


def test_cuts_and_early_stops_are_counted_apart():
    replies = [
        Generation("It is Paris. It is", "length"),
        Generation("The answer is:", "stop"),
        Generation("It is Paris.", "stop"),
        Generation("I do not know.", "end"),
    ]
    health = check_health(replies, names_paris, ["\n"])
    assert (health.cut_off, health.stopped_early, health.usable) == (1, 1, 0.5)


@pytest.mark.parametrize(
    ("reply", "stops", "usable"),
    [
        (Generation("Hello. Paris is the", "length"), [], 0),
        (Generation("Paris", "end"), [], 1),
        (Generation("It is Paris", "stop"), ["."], 1),
        (Generation("Paris is", "stop"), [" the"], 0),
    ],
)
def test_usable_needs_a_complete_sentence(reply, stops, usable):
    assert check_health([reply], names_paris, stops).usable == usable


def test_with_nothing_required_only_an_empty_reply_stopped_early():
    health = check_health([Generation(" ", "stop"), Generation("yes", "stop")])
    assert (health.stopped_early, health.usable) == (1, None)
