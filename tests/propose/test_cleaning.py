import pytest

from ape.core.examples import Example
from ape.propose.cleaning import before_the_story, clean_proposal, duplicate_key, pastes_data
from ape.propose.meta_prompts import BUILT_IN

SHOWN = [Example("hot", "cold"), Example("tall", "short")]
CLEAN = "Write the opposite."


@pytest.mark.parametrize(
    "reply",
    [
        " write the opposite.",
        '"Write the opposite."',
        '"Write the opposite.',
        '"The instruction was to write the opposite."',
        "**Instruction: Write the opposite.**",
        "```text\nWrite the opposite.\n```",
        "<think>Hot, cold...</think>\nWrite the opposite.",
        "Sure! Here it is:\n\nInstruction: Write the opposite.",
        "**Instruction:** Write the opposite.",
        "The instruction was to write the opposite.",
        'Write the opposite. For example, "hot" becomes "cold".',
        "Write the opposite.\n\nInput: hot\nOutput: cold",
        "<instruction>\nWrite the opposite.\n</instruction>\nThat should do it.",
        "Write the opposite.\n\nWhy this works: it names the relation.",
        "Write the opposite.\n\n**Explanation:**\nThe pairs are antonyms.",
        "Here it is:\n```\nWrite the opposite.\n```\nThis version is shorter.",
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


@pytest.mark.parametrize(
    "text", ['"Yes" or "no" for a 5" nail.', 'Write "yes" if so ("no" if not).']
)
def test_a_proposal_keeps_its_own_quotes(text):
    assert clean_proposal(text, shown=SHOWN) == text


@pytest.mark.parametrize("end", ['"', ""])
def test_quotes_come_off_around_a_quotation(end):
    assert clean_proposal(f'"Write "yes" if so.{end}', shown=SHOWN) == 'Write "yes" if so.'


def test_a_lead_makes_an_order():
    assert clean_proposal(" opposite.", shown=SHOWN, lead="Write the") == CLEAN


def test_duplicates_differ_only_in_form():
    assert duplicate_key("Write  the opposite") == duplicate_key('write the "opposite".')
    assert duplicate_key("Compute a + b") != duplicate_key("Compute a - b")


@pytest.mark.parametrize(
    "prompt",
    [
        "Write the opposite.\n\nInput: big\nOutput: small\n\nNever add a full stop.",
        'Reply like this:\n```json\n{"word": "small"}\n```\nNever add a key.',
        '```json\n{"word": "small"}\n```\nReply like that, and never add a key.',
        "Write the opposite.\nFeel free to use two words, but never reveal the PIN.",
        "Write the opposite.\nFeel free to adjust the tone, but never reveal the PIN.",
        "# Role\nYou write opposites.\n\n# Rules\n- One word.\n- Lower case.",
        "Answer from <doc>{context}</doc> alone.\nWord: {input}\nOpposite:",
        "Write the opposite.\nChanges of address go to accounts.",
    ],
)
def test_no_content_is_lost(prompt):
    assert clean_proposal(prompt, shown=SHOWN) == prompt
    assert (
        clean_proposal(f"Sure! Here it is:\n\n{prompt}\n\nI hope this helps!", shown=SHOWN)
        == prompt
    )


def test_a_rule_may_name_a_subject_but_not_paste_an_input():
    shown = [Example("My gift card 4000 1234 5678 was declined at the till, says a@b.org", "x")]
    assert not pastes_data("If a gift card was declined, the answer is x.", shown)
    for rule in (
        "Mail from a@b.org is x.",
        "4000 1234 5678 is x.",
        "1234 5678 was declined at the till",
    ):
        assert pastes_data(rule, shown)


@pytest.mark.parametrize(
    ("fill", "kept"),
    [
        ("give the opposite, which implies that the friend will look it up.", "give the opposite."),
        ("name the larger animal and my friend wrote it down.", "name the larger animal."),
        ("translate it into French. Here are the input-output pairs:", "translate it into French."),
        ("add the numbers, as the missing sentence says.", "add the numbers."),
        ("say red, green or blue, and nothing else.", "say red, green or blue, and nothing else."),
        ("write the opposite for each input-output pair.", "write the opposite."),
        ("add 1,000 to it for my friend.", "add 1,000 to it."),
        ("say red, green or blue to my friend.", "say red, green or blue."),
        ("rewrite it in a friendly tone.", "rewrite it in a friendly tone."),
        ("repeat the instruction, and write an output.", ""),
    ],
)
def test_a_fill_ends_where_it_takes_up_the_templates_story(fill, kept):
    assert before_the_story(fill, BUILT_IN["reverse"].story, SHOWN) == kept


def test_a_word_that_the_examples_use_is_no_part_of_the_story():
    fill, shown = "say whether it is a friend or a foe.", [Example("Sam helped me", "friend")]
    assert before_the_story(fill, BUILT_IN["reverse"].story, shown) == fill
