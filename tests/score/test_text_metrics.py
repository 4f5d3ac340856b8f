import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ape.core.examples import Example
from ape.score.text_metrics import TEXT_METRICS


def score(metric, reply, *golds, input="q", choices=(), multiline=False, is_begun=False):
    example, grader = Example(input, golds[0], golds, choices), TEXT_METRICS[metric]
    return grader.score(
        grader.read(reply, example, multiline=multiline, is_begun=is_begun), example
    )


@pytest.mark.parametrize("metric", ["exact_match", "f1", "set", "contains", "number", "choice"])
@pytest.mark.parametrize(
    ("reply", "gold"), [("3.9", "3.14"), ("5", "-5"), ("-5", "5"), ("( )", "[ ]"), ("", "a")]
)
def test_normalising_keeps_meaning(metric, reply, gold):
    assert score(metric, reply, gold) == 0
    assert score(metric, gold, gold) == 1


@pytest.mark.parametrize(
    ("metric", "reply", "gold", "expected"),
    [
        ("exact_match", ' "Cold".', "cold", 1),
        ("exact_match", "Output: **cold**\nbecause", "cold", 1),
        ("exact_match", "<think>hot?</think>cold", "cold", 1),
        ("exact_match", "])", "] )", 1),
        ("exact_match", "cat", "c a t", 0),
        ("exact_match", "C", "C++", 0),
        ("exact_match", "schon", "schön", 0),
        ("exact_match", "scho\u0308n", "schön", 1),
        ("f1", "the big cat", "a big cat", 2 / 3),
        ("f1", "我爱猫", "我爱狗", 2 / 3),
        ("f1", "नमस्ते दुनिया", "नमस्ते दोस्त", 1 / 2),
        ("set", "dog and cat.", "cat, dog", 1),
        ("set", "3,2,1", "1, 2, 3", 1),
        ("set", "cat", "cat, dog", 0),
        ("contains", "It is cold, I think", "cold", 1),
        ("contains", "colder", "cold", 0),
        ("contains", "3.5", "3", 0),
        ("number", "It costs $5,600.00.", "5600", 1),
        ("number", "-$5", "−5", 1),
        ("number", "3/4", "0.75", 1),
        ("number", "3,9", "3,14", 0),
        ("number", "14.00", "14", 1),
        ("choice", "Answer: C", "C", 1),
        ("choice", "A good answer is (c)", "C", 1),
        ("choice", "I think B", "C", 0),
        ("choice", "N/A", "A", 0),
        ("choice", "It is not urgent.", "urgent", 0),
        ("choice", "non-toxic", "toxic", 0),
        ("choice", "Blood type: A+", "A-", 0),
        ("number", "12 + 30 = 42", "42", 1),
        ("number", "12 + 0 = 13", "12", 0),
        ("number", "–5", "5", 0),
        ("exact_match", "**Output:** cold", "cold", 1),
        ("exact_match", "Sure! Here is the team:\n\nbilling", "billing", 1),
        ("exact_match", "billing\n\nIt is about a charge.", "billing", 1),
        ("exact_match", "It is about a charge.\nbilling", "billing", 1),
        ("exact_match", "Hmm.\nSo:\nFinal answer: billing", "billing", 1),
    ],
)
def test_cases(metric, reply, gold, expected):
    assert score(metric, reply, gold) == pytest.approx(expected)


def test_any_accepted_answer_counts():
    assert score("exact_match", "little", "small", "little") == 1
    assert score("number", "Three", "three", "3") == 1


def test_an_echo_fails_where_the_task_is_letter_case():
    assert score("exact_match", "paris", "PARIS", input="paris") == 0
    assert score("exact_match", "PARIS", "PARIS", input="paris") == 1


def test_edits_credits_changes_alone():
    rewrite = {"input": "Tu peux venir demain matin"}
    gold = "Vous pouvez venir demain matin"
    assert score("edits", gold, gold, **rewrite) == 1
    assert score("edits", "Tu peux venir demain matin", gold, **rewrite) == 0
    assert score("edits", "Vous peux venir demain matin", gold, **rewrite) == pytest.approx(2 / 3)
    assert score("edits", "b a c", "a b c", input="b a c") == 0
    assert score("edits", "a b c", "a b c", input="b a c") == 1


def test_choice_takes_the_first_and_longest_mention():
    choices = ("same", "not the same")
    assert score("choice", "They are not the same.", "same", choices=choices) == 0
    assert score("choice", "They are not the same.", "not the same", choices=choices) == 1


PIECES = ["a", "b", "ab", "3", "14", " ", " ", ".", ",", "-", '"', "and", "É", "\u0301", "(", "'"]
texts = st.lists(
    st.sampled_from(
        [
            *PIECES,
            "\n",
            "=",
            "not",
            "*",
            "Output:",
            "```",
            "Out",
            "no",
            "000 ",
            "1/2",
            "million",
            "_",
            "½",
        ]
    ),
    max_size=7,
).map("".join)
golds = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join).filter(str.strip)


@pytest.mark.parametrize("metric", [name for name, m in TEXT_METRICS.items() if m.is_certain])
@settings(max_examples=400)
@given(texts, st.lists(golds, min_size=1, max_size=3), st.booleans())
def test_once_settled_no_continuation_changes_the_score(metric, reply, options, lead):
    gold = options[0]
    reply = gold + reply if lead else reply
    rule = TEXT_METRICS[metric].stop_rule(Example("q", gold, choices=tuple(options)))
    scores = {
        score(metric, reply[:end], gold, choices=tuple(options), multiline=True, is_begun=True)
        for end in range(len(reply) + 1)
        if end == len(reply) or rule.settled(reply[:end])
    }
    assert len(scores) == 1


@pytest.mark.parametrize(
    ("metric", "start", "settled"),
    [
        ("exact_match", " war", True),
        ("exact_match", " co", False),
        ("set", "warm ", True),
        ("contains", "so cold and", True),
        ("number", "41 and ", True),
        ("number", "41 + ", False),
        ("number", "41", False),
        ("choice", "hot ", True),
    ],
)
def test_stop_rules_fire(metric, start, settled):
    rule = TEXT_METRICS[metric].stop_rule(Example("q", "cold", choices=("cold", "hot")))
    assert rule.settled(start) is settled


def test_a_number_may_be_in_words_unless_it_was_to_be_put_in_digits():
    asked = "I have a pear, a fig and a plum. How many fruits is that?"
    assert score("number", "You have three fruits.", "3", input=asked) == 1
    assert score("number", "Twenty-one.", "21", input=asked) == 1
    assert score("number", "three", "3", input="three") == 0


def test_in_a_long_reply_a_label_counts_only_where_it_is_meant_as_one():
    filler, choices = (
        "There is much to be said about this, and I will say it. " * 4,
        ("safety", "sales"),
    )
    assert score("choice", f"{filler}I care about your safety.", "safety", choices=choices) == 0
    assert score("choice", f"Ask the safety team. {filler}", "safety", choices=choices) == 1


MOODS, STARS = ("positive", "negative"), tuple("12345")


@pytest.mark.parametrize(
    ("metric", "reply", "gold", "choices", "expected"),
    [
        ("choice", "Rating: 4 out of 5 stars", "4", STARS, 1),
        ("choice", "4/5", "4", STARS, 1),
        ("choice", "Negative\n\nThe initial sentiment is positive, but.", "negative", MOODS, 1),
        ("choice", "B. Paris\n\nThe other option is A, in Spain.", "B", (), 1),
        ("choice", "The answer is B.\nIncorrect answer: A", "B", (), 1),
        ("choice", "Option A best fits.", "A", (), 1),
        ("choice", "I would say no since it is odd.", "no", ("yes", "no"), 1),
        ("choice", "Positive, or maybe negative.", "positive", MOODS, 0),
        ("choice", "Answer: positive/negative", "positive", MOODS, 0),
        ("choice", "I don't think it is positive.", "positive", MOODS, 0),
        ("number", "The answer is 42.\n\nCheck: the answer is divisible by 7.", "42", (), 1),
        ("number", "Step 1: add.\nResult: 40\nStep 2: add two more.\n\n42", "42", (), 1),
        ("number", "Answer: 6 boxes x 7 apples = 42", "42", (), 1),
        ("number", "The answer is between 42 and 50.", "42", (), 0),
        ("number", "\\boxed{-\\frac{1}{2}}", "-0.5", (), 1),
        ("number", "\\boxed{2^{10}}", "2", (), 0),
        ("exact_match", "Paris\n\nThe answer is based on common knowledge.", "Paris", (), 1),
        (
            "f1",
            "The cat sits on the mat in the sun today.\n\n(From French)",
            "The cat sits on the mat in the sun today.",
            (),
            1,
        ),
        ("set", "food bad, service good", "food good, service bad", (), 0),
        ("set", "- shipping\n- billing", "billing, shipping", (), 1),
        ("set", "billing\nshipping", "billing", (), 0),
    ],
)
def test_explanations_hedges_and_lists(metric, reply, gold, choices, expected):
    assert score(metric, reply, gold, choices=choices) == expected
