"""Proposing the words that start a chain of thought."""

import re
from dataclasses import replace

from ape.core.replies import Generation
from ape.core.text import split_sentences, unwrap
from ape.propose.asking import Ask, Proposal, Proposer
from ape.propose.meta_prompts import MetaPrompt, Wording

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


class TriggerProposer(Proposer):
    """Asks for the words between a question and its chain, and keeps one general sentence."""

    def read(self, ask: Ask, reply: Generation) -> Proposal | None:
        if not ask.has_gap:
            return super().read(ask, reply)
        line = _REPEATED_LEAD.sub("", unwrap(reply.text)).strip().partition("\n")[0]
        sentences, rest = split_sentences(line.replace(":", "."))
        if reply.finish_reason == "refusal" or (not sentences and reply.finish_reason == "length"):
            return None
        words = (sentences[0] if sentences else rest).strip(' ."')
        if not any(map(str.isalpha, words)) or _NOT_GENERAL.search(words):
            return None
        return Proposal(f"{LEAD} {words}{'.' if words[-1].isalpha() else ''}", ask.origin)

    def _text(self, ask: Ask) -> str:
        if ask.has_gap:
            values = {"input": ask.shown[0].input, "chain": ask.shown[0].output}
            ask = replace(ask, wording=_GAP_BEFORE_CHAIN, values=values)
        return super()._text(ask)


def trigger_proposer(proposer: Proposer, description: str) -> TriggerProposer:
    # This meta-prompt only marks the asks as gaps with one chain each; the wording is fixed.
    gap = MetaPrompt(name="trigger", template="{instruction}{demos}")
    options = proposer.options.model_copy(update={"mode": None, "templates": (gap,), "demos": 1})
    return TriggerProposer(proposer.backend, options, proposer.seed, description)
