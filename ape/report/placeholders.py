"""A prompt with its variables left open, cut from the text that the model was really sent."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from uuid import uuid4

from ape.core.examples import Example
from ape.core.prompts import join_fields
from ape.core.requests import Message, as_chat, as_messages, without_system_role
from ape.results.findings import Findings

DEMOS = "nearest_demos"
"""The variable that stands for retrieved demos."""


@dataclass(frozen=True)
class OpenPrompt:
    turns: tuple[tuple[str, Sequence[str]], ...]
    """Each message's role and pieces: fixed text and a variable's name in turn."""
    placeholders: Mapping[str, str]
    """For each variable, a marker such as `{input}` that occurs nowhere in the fixed text."""

    def write(
        self, variable: Callable[[str], str] | None = None, fixed: Callable[[str], str] = str
    ) -> tuple[Message, ...]:
        """The messages in some template language; by default, with the placeholders."""
        spell = (fixed, variable or self.placeholders.__getitem__)
        return tuple(
            Message(role, "".join(spell[at % 2](piece) for at, piece in enumerate(pieces)))
            for role, pieces in self.turns
        )


def open_winner(findings: Findings) -> OpenPrompt:
    best = findings.best
    examples = [*(outcome.example for outcome in findings.outcomes), *best.demos]
    columns = [name for name, _ in examples[0].fields] if examples else []
    named = best.variables - {"input"}
    if named or len(columns) > 1:
        return open_prompt(findings, list(dict.fromkeys([*columns, *sorted(named)])))
    takes_input = not examples or any(example.input for example in examples)
    return open_prompt(findings, ["input"] if takes_input else [])


def call_settings(findings: Findings) -> dict[str, object]:
    return {key: value for key, value in findings.call.items() if value != []}


def model_name(findings: Findings) -> str:
    """A model that APE ran locally is expected behind an OpenAI-compatible server."""
    return findings.model.partition(":")[2] or findings.model


def open_prompt(findings: Findings, variables: Sequence[str]) -> OpenPrompt:
    """Render the winner on markers that no text can hold, and split it at them."""
    marker = uuid4().hex
    fields = {name: f"{marker}{name}{marker}" for name in variables}
    prompt = findings.best.as_prompt()
    if prompt.layout.nearest:
        layout = replace(prompt.layout, demo="{output}", nearest=0)
        prompt = replace(prompt, demos=(Example("", f"{marker}{DEMOS}{marker}"),), layout=layout)
    sent = prompt.for_example(Example(join_fields(fields), "", fields=tuple(fields.items())))
    if findings.form == "messages_without_system":
        sent = without_system_role(as_chat(sent))
    turns = tuple((m["role"], m["content"].split(marker)) for m in as_messages(sent))
    fixed = "\n".join(piece for _, pieces in turns for piece in pieces[::2])
    used = dict.fromkeys(name for _, pieces in turns for name in pieces[1::2])
    return OpenPrompt(turns, {name: _unused_placeholder(name, fixed) for name in used})


def _unused_placeholder(name: str, fixed: str) -> str:
    taken = re.findall(rf"\{{{re.escape(name)}(_*)\}}", fixed)
    return f"{{{name}{'_' * max((len(tail) + 1 for tail in taken), default=0)}}}"
