"""First proposals, from examples alone: the paper's forward and reverse modes."""

from collections.abc import Sequence

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.prompts import Layout
from ape.core.seeds import derive_rng
from ape.core.text import clip
from ape.propose.asking import Ask, Proposer
from ape.propose.demos import draw_demos
from ape.propose.meta_prompts import MetaPrompt

_LONGEST_FIELD = 4000


def induction_asks(
    proposer: Proposer, pool: Sequence[Example], samples: range, demos: int
) -> list[Ask]:
    """The asks with these sample numbers. The meta-prompts take turns, each time on new demos."""
    options = proposer.options
    metas, prompts = options.meta_prompts, dict[int, Ask]()
    # A small search takes fewer samples from each prompt, so that it still tries every kind.
    run = max(1, min(options.samples_per_prompt, options.candidates // (2 * len(metas))))
    for turn in dict.fromkeys(sample // run for sample in samples):
        drawn = draw_demos(pool, demos, derive_rng(proposer.seed, "demos", turn))
        prompts[turn] = _fitting_ask(proposer, metas[turn % len(metas)], drawn)
    return [prompts[sample // run].sample(str(sample)) for sample in samples]


def _fitting_ask(proposer: Proposer, meta: MetaPrompt, drawn: Sequence[Example]) -> Ask:
    demos = [
        Example(clip(demo.input, _LONGEST_FIELD), clip(demo.output, _LONGEST_FIELD))
        for demo in drawn
    ]
    for count in range(len(demos), 0, -1):
        values = {"demos": Layout(demo=meta.demo).format_demos(demos[:count])}
        ask = Ask(meta, values, demos[:count], f"{meta.mode}:{meta.name}")
        if proposer.fits(ask):
            return ask
    backend = proposer.backend
    raise InputError(
        f"The proposal prompt is longer than the context of {backend.name} "
        f"({backend.context_tokens} tokens), even with one example. "
        "Shorten the examples, or choose a --proposer with a longer context."
    )
