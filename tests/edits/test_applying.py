"""Edits change their own place in a user's text, and no other byte."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.core.errors import InputError
from ape.core.keeping import without_markers
from ape.core.requests import Message
from ape.core.user_prompts import Columns
from ape.edits.applying import apply_edits
from ape.edits.edit import Edit
from ape.edits.outline import Outline
from ape.edits.placing import FORMAT, Placer

KEPT = "<!-- keep -->\n- Never quote a card.\n\nNor a PIN.\n<!-- /keep -->\n"
PIECES = ["# Rules\n", "- One. Two.", "1. First\n", "  * nested\n", "\n", "\r\n", " ", "\t", KEPT]
PIECES += ["```\ncode.\n```\n", "<doc>\n", "</doc>\n", "{input}", "Input: a\nOutput: b\n", "é。"]
PIECES += ["A long line that runs on and on, well past sixty characters, and\n", "Answer:"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join)


def added(text, new="New rule.", **where):
    outline = Outline(text, Columns())
    return apply_edits(outline, [Edit("add", "", Placer(outline).place(new, **where), new)])


def without(text, *sentences):
    outline = Outline(text, Columns())
    places = [place for place in outline.places if outline.sentence(place) in sentences]
    return apply_edits(outline, [Edit("remove", "", place) for place in places])


@given(TEXTS)
def test_no_edit_changes_nothing(text):
    assert apply_edits(Outline(text, Columns()), []) == text


@given(TEXTS)
def test_an_addition_keeps_every_line_and_stays_out_of_kept_text(text):
    new = added(text)
    rows = iter(new.split("\n"))
    assert all(row in rows for row in text.split("\n"))
    assert (new.count("New rule."), new.count(KEPT)) == (1, text.count(KEPT))


@given(TEXTS)
def test_all_that_can_be_removed_leaves_kept_text_and_variables(text):
    outline = Outline(text, Columns())
    rest = apply_edits(outline, [Edit("remove", "", place) for place in outline.removable])
    assert [rest.count(part) for part in (KEPT, "{input}")] == [
        text.count(KEPT),
        text.count("{input}"),
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Route it.", "Route it.\nNew rule."),
        (
            "# Rules\n- a\n\n# Output\nOne word.\n",
            "# Rules\n- a\n- New rule.\n\n# Output\nOne word.\n",
        ),
        (
            "Rules:\n1. a\n2. b\n   - c\nThanks.",
            "Rules:\n1. a\n2. b\n   - c\n3. New rule.\nThanks.",
        ),
        (
            "<rules>\n  Be kind.\n</rules>\n<doc>{input}</doc>",
            "<rules>\n  Be kind.\n  New rule.\n</rules>\n<doc>{input}</doc>",
        ),
        ("Route it.\n\nTicket:\n{input}\nTeam:", "Route it.\nNew rule.\n\nTicket:\n{input}\nTeam:"),
        ("What is the capital of {input}?", "New rule.\n\nWhat is the capital of {input}?"),
        ("Route it.\n\n# Examples\na -> b\n", "Route it.\nNew rule.\n\n# Examples\na -> b\n"),
        (
            'Route it.\nReply so:\n{\n  "a": "b"\n}\n',
            'Route it.\nNew rule.\nReply so:\n{\n  "a": "b"\n}\n',
        ),
        (
            "1. Escalate.\n   Except on Sunday.\n",
            "1. Escalate.\n   Except on Sunday.\n2. New rule.\n",
        ),
        (
            "Route it.\n\nThe ticket\n<<<\n{input}",
            "Route it.\nNew rule.\n\nThe ticket\n<<<\n{input}",
        ),
        ("---\nrules: many\n---\nRoute it.\n", "---\nrules: many\n---\nRoute it.\nNew rule.\n"),
        (KEPT, f"New rule.\n\n{KEPT}"),
    ],
)
def test_a_rule_goes_where_it_belongs_in_the_style_of_its_neighbours(before, after):
    assert added(before) == after


def test_without_a_fitting_title_the_most_alike_section_gets_the_line():
    text = (
        "# Refunds\nRefunds take a week.\n\n# Parcels\nParcels are tracked.\n\n# Reply\nBe brief.\n"
    )
    assert "a week.\nNo refunds by cash.\n" in added(text, "No refunds by cash.")
    assert added(text, "No refunds by cash.", titled=FORMAT).endswith(
        "brief.\nNo refunds by cash.\n"
    )


def test_of_messages_the_examples_and_the_begun_reply_get_no_line():
    roles = ("system", "user", "assistant", "user", "assistant")
    chat = tuple(
        map(Message, roles, ("Route it.", "Late!", "post", "{input}", "Team:"), strict=True)
    )
    assert added(chat) == (Message("system", "Route it.\nNew rule."), *chat[1:])
    assert without(chat, "Late!\npost") == (chat[0], *chat[3:])


def test_a_removal_takes_one_sentence_and_leaves_no_hole():
    assert without("- One. Two. Three.\n- Four.\n", "One.", "Four.") == "- Two. Three.\n"
    assert without("One.\n\nTwo.\n\nThree.\n", "Two.") == "One.\n\nThree.\n"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("No refunds over approx. 50 dollars. Gib z. B. nie am 3. Oktober nach.", 2),
        ("<rules>Never quote a card. Be brief. Be kind.</rules>", 1),
        ("Never quote a card number to anybody at all, whoever they say they are\nSend it on.", 2),
        ("Never quote a card number to anybody at all, whoever they say that they\nare.", 1),
    ],
)
def test_what_can_be_removed_is_one_whole_sentence(text, count):
    assert len(Outline(text, Columns()).removable) == count


def test_keep_markers_are_not_sent_and_must_pair_up():
    assert (
        without_markers(f"A\n{KEPT}B <!--KEEP-->c<!-- /keep -->.")
        == "A\n- Never quote a card.\n\nNor a PIN.\nB c."
    )
    for text in (
        "<!-- keep --> a",
        "a\n<!-- /keep -->",
        "<!-- keep --><!-- keep --><!-- /keep -->",
    ):
        with pytest.raises(InputError, match="with no <!--"):
            without_markers(text)
