import shutil

import pytest

from ape.core.requests import Message
from tests.backends.hf.reference import open_backend

CHAT = (Message("user", "x"), Message("assistant", "Output:"))


@pytest.fixture
def with_template(llama_folder, tmp_path):
    def opened(template):
        folder = shutil.copytree(llama_folder, tmp_path / "model", dirs_exist_ok=True)
        (folder / "chat_template.jinja").write_text(template)
        return open_backend(folder)

    return opened


def turns(answer_start, opening):
    return (
        "{% for m in messages %}[{{ m.role }}]{% if m.role == 'assistant' %}"
        + answer_start
        + "{% endif %}{{ m.content }}{% endfor %}{% if add_generation_prompt %}[assistant]"
        + opening
        + "{% endif %}"
    )


def test_the_date_in_a_template_stays_the_same(with_template):
    backend = with_template(
        "\n{% macro day() %}{{ strftime_now('%d %b %Y') }}{% endmacro %}"
        "{% if strftime_now is defined %}{{ day() }}{% endif %}"
    )
    assert backend.render([CHAT]) == ["\n01 Jan 2027Output:"]
    assert "2027-01-01" in backend.identity()


@pytest.mark.parametrize(
    ("answer_start", "opening", "expected"),
    [
        ("", "<think>\n", "<think>\n</think>\n\n"),
        ("", "<think></think>", "<think></think>"),
        ("<|channel|>final<|message|>", "", "<|channel|>final<|message|>"),
        (" ", "", ""),
        ("<think></think>", "", ""),
    ],
)
def test_a_reply_is_never_begun_inside_thinking(with_template, answer_start, opening, expected):
    backend = with_template(turns(answer_start, opening))
    assert backend.render([CHAT]) == [f"[user]x[assistant]{expected}Output:"]
    assert (expected == opening) == backend.identity().endswith("false]")
