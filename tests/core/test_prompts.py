import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.templates import check_slots, fill
from ape.core.text import printable, split_sentences, unwrap


def test_the_default_layout_is_the_papers():
    prompt = Prompt("Do it.", (Example("a", "b"),))
    assert prompt.render("c") == "Instruction: Do it.\n\nInput: a\nOutput: b\n\nInput: c\nOutput:"
    assert prompt.messages("c")[-1] == {"role": "assistant", "content": "Output:"}


def test_empty_parts_leave_no_trace():
    assert Prompt("").render("c") == "Input: c\nOutput:"
    assert Prompt("Say hi.").render("") == "Instruction: Say hi.\nOutput:"


def test_a_raw_prompt_never_ends_in_a_space():
    layout = Layout("Q: {input}", reply_start="A: ", chat=False)
    assert Prompt("", layout=layout).for_example(Example("x", "y")) == "Q: x\nA:"


tricky = st.lists(st.sampled_from(["{input}", "{demos}", "{{x}}", "\\1", "\n\n", "[", "a"])).map(
    lambda parts: "x" + "".join(parts)
)


@given(tricky, tricky)
def test_values_stay_text(instruction, text):
    assert Prompt(instruction).render(text) == (
        f"Instruction: {instruction}\n\nInput: {text}\nOutput:"
    )


def test_several_variables():
    prompt = Prompt("Go.", layout=Layout("{instruction} {title} / {body}", reply_start=""))
    assert prompt.render({"title": "T", "body": "B"}) == "Go. T / B"
    with pytest.raises(InputError, match="body, title"):
        prompt.render("just text")


def test_json_in_a_template_needs_no_escaping():
    assert fill('{"a": {"b": 1}} {x}', {"x": "y"}) == '{"a": {"b": 1}} y'


def test_double_braces_are_a_slot_and_a_backslash_makes_one_text():
    assert fill(r"{{x}} {{ x }} \{x} \{{x}} \\{x} \d", {"x": "y"}) == r"y y {x} {{x}} \y \d"


def test_a_misspelt_slot_names_the_right_one():
    with pytest.raises(InputError, match='Did you mean "demos"'):
        check_slots("{demo}", {"demos"}, ())


def test_sentences_survive_abbreviations_and_decimals():
    assert split_sentences("Round, e.g. 3.14 to 3. Then") == (["Round, e.g. 3.14 to 3."], " Then")


def test_unwrap():
    assert unwrap("<think>hm</think>\n```json\n{}\n```") == "{}"
    assert unwrap("<think>never closed") == ""


def test_escape_codes_are_made_visible():
    assert printable("\x1b[2Ja\nb") == "\\x1b[2Ja\nb"
