import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.core.errors import InputError, RunError
from ape.core.examples import Example
from ape.core.replies import Generation
from ape.score.health import check_health, repetition_rate, require_function, require_pattern

FRANCE = Example("France", "Paris")
NAMES_IT = require_pattern("{output}")


def health(replies, required=None, stops=()):
    return check_health([(reply, FRANCE) for reply in replies], required, stops)


@given(st.integers(1, 30), st.sampled_from(["It is Paris. ", "Paris\n", "你好。", "Pi is 3.14! "]))
def test_a_loop_of_n_sentences_repeats_all_but_one(times, sentence):
    assert repetition_rate(sentence * times) == pytest.approx(1 - 1 / times)


def test_numbering_does_not_hide_a_loop():
    assert repetition_rate("9. Go.\n10. Go.") == 0.5


def test_repetition_is_averaged_over_replies():
    replies = [Generation("A cat. a  cat. A dog. A cat."), Generation("A cat."), Generation("")]
    assert health(replies).repetition == pytest.approx(0.5 / 3)


def test_cuts_and_early_stops_are_counted_apart():
    replies = [
        Generation("It is Paris. It is", "length"),
        Generation("The answer is:", "stop"),
        Generation("It is Paris.", "stop"),
        Generation("I do not know.", "end"),
    ]
    found = health(replies, NAMES_IT, ["\n"])
    assert (found.cut_off, found.stopped_early, found.usable) == (1, 1, 0.5)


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
    assert health([reply], NAMES_IT, stops).usable == usable


def test_with_nothing_required_only_an_empty_reply_stopped_early():
    found = health([Generation(" ", "stop"), Generation("yes", "stop")])
    assert (found.stopped_early, found.usable) == (1, None)


def test_an_answer_in_a_pattern_is_plain_text():
    example = Example("", "a.c", accepted=("a.c", "(x"))
    assert [NAMES_IT(text, example) for text in ("a.c", "abc", "(x")] == [True, False, True]


def test_bad_requirements_are_explained():
    with pytest.raises(InputError, match="not a regular expression"):
        require_pattern("(")
    with pytest.raises(RunError, match="ValueError"):
        require_function(int)("Paris", FRANCE)
