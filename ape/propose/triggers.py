"""Proposing the words that start a chain of thought."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ape.core.prompts import Prompt, with_instruction
from ape.core.replies import Generation
from ape.core.templates import escape
from ape.core.text import split_sentences, unwrap
from ape.programs.strategies.sampling import with_trigger
from ape.programs.task import Task
from ape.propose.base import Proposal
from ape.propose.cleaning import content_words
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
_BEFORE_ONE = MetaPrompt(name="trigger", template="{instruction}{demos}")
"""Stands for the paper's wording above, whose gap lies inside its one example."""
_BEFORE_EACH = MetaPrompt(
    name="opening",
    template=(
        "Instruction: Answer the following questions.\n\n{demos}\n\nEach answer above opens with "
        "the same short sentence. It names nothing from a question, and says how to go about any "
        f"of them:\n{LEAD} {{instruction}}."
    ),
    demo=f"Q: {{input}}\nA: {LEAD} ... {{output}}",
)
"""Before one chain, a capable model mostly writes the first step of that very problem."""
_REPEATED_LEAD = re.compile(r"\A\W*(?:A: *)?(?:let['’]s\b|let us\b)?", re.IGNORECASE)
_NOT_GENERAL = re.compile(r"[\d\[\]<>]|__|\b(?:missing|blanks?|dots)\b", re.IGNORECASE)
"""The sentence has begun to solve one question, or speaks of the gap, or is a placeholder."""
_PAST_THE_GAP = re.compile(r"\s*\.{3,}\s*(?!Let\b)[A-Z]")
"""The model has copied the dots that mark the gap, and begun the chain after them."""


class TriggerWriter(Writer):
    """Asks for the words between a question and its chain, and keeps one general sentence."""

    _questions: frozenset[str] = frozenset()

    def write(self, name: str, briefs: Sequence[Brief]) -> list[Proposal]:
        self._questions |= {example.input for brief in briefs for example in brief.shown}
        return super().write(name, briefs)

    def read(self, brief: Brief, reply: Generation) -> str | None:
        if not brief.has_gap:
            return super().read(brief, reply)
        if _PAST_THE_GAP.match(reply.text):
            return None
        line = _REPEATED_LEAD.sub("", unwrap(reply.text)).strip().partition("\n")[0]
        sentences, rest = split_sentences(line.replace(":", "."))
        if reply.finish_reason == "refusal" or (not sentences and reply.finish_reason == "length"):
            return None
        words = (sentences[0] if sentences else rest).strip(' ."')
        if not any(map(str.isalpha, words)) or _NOT_GENERAL.search(words):
            return None
        if any(self._is_about(example.input, words) for example in brief.shown):
            return None
        return f"{LEAD} {words}{'.' if words[-1].isalpha() else ''}"

    def _is_about(self, question: str, words: str) -> bool:
        """Whether they name something of this question that most others lack, like its apples."""
        others = [content_words(other) for other in self._questions - {question}]
        named = content_words(words) & content_words(question)
        return any(2 * sum(word in other for other in others) <= len(others) for word in named)

    def _text(self, brief: Brief) -> str:
        if brief.wording == _BEFORE_ONE:
            values = {"input": brief.shown[0].input, "chain": brief.shown[0].output}
            brief = replace(brief, wording=_GAP_BEFORE_CHAIN, values=values)
        return super()._text(brief)


def trigger_options(options: ProposeOptions, *, as_in_paper: bool) -> ProposeOptions:
    templates = (_BEFORE_ONE,) if as_in_paper else (_BEFORE_EACH, _BEFORE_ONE)
    demos = 1 if as_in_paper else 2
    return options.model_copy(update={"mode": None, "templates": templates, "demos": demos})


def with_trigger_slot(own: Prompt, task: Task) -> Prompt:
    """The user's prompt as fixed text, with the instruction's place where the reasoning starts."""
    template = with_instruction(own.layout.template, escape(own.instruction))
    layout = with_trigger(replace(own.layout, template=template), "{instruction}", task)
    return replace(own, instruction="", layout=layout)
