"""Proposals from examples alone: the paper's forward and reverse modes."""

from collections.abc import Sequence

from ape.core.errors import InputError, NoProposal
from ape.core.examples import Example
from ape.core.prompts import Layout
from ape.core.seeds import derive_rng
from ape.core.text import clip
from ape.propose.base import Proposal, Proposer, Round
from ape.propose.demos import draw_demos
from ape.propose.meta_prompts import MetaPrompt
from ape.propose.writer import Brief, Writer

_LONGEST_FIELD = 4000
_ENOUGH = 0.5
"""The share of the wanted candidates at which it no longer pays to ask again."""
_SAMPLES_A_ROUND = 1_000_000


class InductionProposer(Proposer):
    title = "Propose"

    def __init__(self, writer: Writer, pool: Sequence[Example]) -> None:
        self._writer, self._pool, self.wanted = writer, pool, writer.options.candidates

    def propose(self, round: Round) -> list[Proposal]:
        """The first round asks again while it has too few, and fails with none."""
        writer, found = self._writer, list[Proposal]()
        first = asked = round.number * _SAMPLES_A_ROUND
        demos = writer.options.demos
        for attempt in range(1 if round.number else writer.options.tries):
            samples = range(asked, asked + round.count - len(found))
            name = round.name if round.number else "Propose more" if attempt else "Propose"
            found += writer.write(name, self.briefs(samples, round.count, demos))
            asked += len(samples)
            if len(found) >= _ENOUGH * round.count:
                break
            if writer.rejection:  # Most often it was too long for a context of unknown size.
                demos = max(demos // 2, 1)
        if found or round.number or writer.ran_out:
            return found
        cause = (
            f"{writer.rejection}. Shorten the examples, or choose another --proposer."
            if writer.rejection
            else "all were empty, cut off, too long or copies of the examples. Try a stronger "
            "--proposer, raise propose.max_tokens, or change propose.templates."
        )
        raise NoProposal(
            f"{writer.backend.name} gave no usable instruction in {asked - first} tries: {cause}"
        )

    def briefs(self, samples: range, wanted: int, demos: int) -> list[Brief]:
        """The briefs with these sample numbers. The meta-prompts take turns, on new demos."""
        options = self._writer.options
        metas, turns = options.meta_prompts, dict[int, Brief]()
        # A small round takes fewer samples from each prompt, so that it still tries every kind.
        run = max(1, min(options.samples_per_prompt, wanted // (2 * len(metas))))
        for turn in dict.fromkeys(sample // run for sample in samples):
            drawn = draw_demos(self._pool, demos, derive_rng(self._writer.seed, "demos", turn))
            turns[turn] = self._fitting_brief(metas[turn % len(metas)], drawn)
        return [turns[sample // run].sample(str(sample)) for sample in samples]

    def _fitting_brief(self, meta: MetaPrompt, drawn: Sequence[Example]) -> Brief:
        demos = [
            Example(clip(demo.input, _LONGEST_FIELD), clip(demo.output, _LONGEST_FIELD))
            for demo in drawn
        ]
        for count in range(len(demos), 0, -1):
            values = {"demos": Layout(demo=meta.demo).format_demos(demos[:count])}
            brief = Brief(meta, values, demos[:count], f"{meta.mode}:{meta.name}")
            if self._writer.fits(brief):
                return brief
        backend = self._writer.backend
        raise InputError(
            f"The proposal prompt is longer than the context of {backend.name} "
            f"({backend.context_tokens} tokens), even with one example. "
            "Shorten the examples, or choose a --proposer with a longer context."
        )
