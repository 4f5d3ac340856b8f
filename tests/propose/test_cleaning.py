import pytest

from ape.core.examples import Example
from ape.propose.cleaning import clean_proposal, duplicate_key

SHOWN = [Example("hot", "cold"), Example("tall", "short")]
CLEAN = "Write the opposite."


@pytest.mark.parametrize(
    "reply",
    [
        " write the opposite.",
        '"Write the opposite."',
        "```text\nWrite the opposite.\n```",
        "<think>Hot, cold...</think>\nWrite the opposite.",
        "Sure! Here it is:\n\nInstruction: Write the opposite.",
        "**Instruction:** Write the opposite.",
        "The instruction was to write the opposite.",
        'Write the opposite. For example, "hot" becomes "cold".',
        "Write the opposite.\n\nInput: big\nOutput: small",
        "Write the opposite. Here are the pairs:",
        "Write the opposite:",
        'Sure! The instruction is: "Write the opposite."',
        "Based on the examples, the instruction is:\n\nWrite the opposite.",
        '### Instruction\n"Write the opposite."\n\nLet me know if that helps!',
    ],
)
def test_wrappers_and_copies_come_off(reply):
    assert clean_proposal(reply, shown=SHOWN) == CLEAN


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "...",
        "____ the input-output pairs.",
        "<think>The pairs look like",
        "cold",
        "I'm sorry, but I can't tell.",
        "Turn hot into cold.",
        "Input: hot\nOutput: cold",
        "write an output for each input.",
    ],
)
def test_unusable_replies(reply):
    assert clean_proposal(reply, shown=SHOWN) is None


def test_abbreviations_and_other_scripts_survive():
    for text in ("Negate it, i.e. add a not.", "Name the U.S. state.", "写出反义词。"):
        assert clean_proposal(text, shown=SHOWN) == text


def test_a_lead_makes_an_order():
    assert clean_proposal(" opposite.", shown=SHOWN, lead="Write the") == CLEAN


def test_duplicates_differ_only_in_form():
    assert duplicate_key("Write  the opposite") == duplicate_key('write the "opposite".')
    assert duplicate_key("Compute a + b") != duplicate_key("Compute a - b")
