"""Proposing the words that start a chain of thought."""

import re
from dataclasses import replace

from ape.core.prompts import Prompt, with_instruction
from ape.core.replies import Generation
from ape.core.templates import escape
from ape.core.text import split_sentences, unwrap
from ape.programs.strategies.sampling import with_trigger
from ape.programs.task import Task
from ape.propose.meta_prompts import MetaPrompt, Wording
from ape.propose.options import ProposeOptions
from ape.propose.writer import Brief, Writer

LEAD = "Let's"

_GAP_BEFORE_CHAIN = Wording(
    template=(
        "Instruction: Answer the following question.\n\n"
        f"Q: {{input}}\nA: {LEAD} {{instruction}}. {{chain}}"
    )
)
_REPEATED_LEAD = re.compile(r"\A\W*(?:A: *)?(?:let['’]s\b|let us\b)?", re.IGNORECASE)
_NOT_GENERAL = re.compile(r"\d|__|\b(?:missing|blanks?|dots)\b", re.IGNORECASE)
"""The sentence has begun to solve one question, or speaks of the gap that it was to fill."""


class TriggerWriter(Writer):
    """Asks for the words between a question and its chain, and keeps one general sentence."""

    def read(self, brief: Brief, reply: Generation) -> str | None:
        if not brief.has_gap:
            return super().read(brief, reply)
        line = _REPEATED_LEAD.sub("", unwrap(reply.text)).strip().partition("\n")[0]
        sentences, rest = split_sentences(line.replace(":", "."))
        if reply.finish_reason == "refusal" or (not sentences and reply.finish_reason == "length"):
            return None
        words = (sentences[0] if sentences else rest).strip(' ."')
        if not any(map(str.isalpha, words)) or _NOT_GENERAL.search(words):
            return None
        return f"{LEAD} {words}{'.' if words[-1].isalpha() else ''}"

    def _text(self, brief: Brief) -> str:
        if brief.has_gap:
            values = {"input": brief.shown[0].input, "chain": brief.shown[0].output}
            brief = replace(brief, wording=_GAP_BEFORE_CHAIN, values=values)
        return super()._text(brief)


def trigger_options(options: ProposeOptions) -> ProposeOptions:
    # This meta-prompt only marks the briefs as gaps with one chain each; the wording is fixed.
    gap = MetaPrompt(name="trigger", template="{instruction}{demos}")
    return options.model_copy(update={"mode": None, "templates": (gap,), "demos": 1})


def with_trigger_slot(own: Prompt, task: Task) -> Prompt:
    """The user's prompt as fixed text, with the instruction's place where the reasoning starts."""
    template = with_instruction(own.layout.template, escape(own.instruction))
    layout = with_trigger(replace(own.layout, template=template), "{instruction}", task)
    return replace(own, instruction="", layout=layout)
