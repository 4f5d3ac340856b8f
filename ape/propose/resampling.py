"""The APE paper's iterative Monte Carlo search: paraphrases of the best instructions."""

from itertools import cycle, islice

from pydantic import Field

from ape.core.options import Options
from ape.propose.base import Proposal, Proposer, Round
from ape.propose.meta_prompts import RESAMPLE
from ape.propose.writer import Brief, Writer


class ResampleOptions(Options):
    """The paper's iterative Monte Carlo search: paraphrases of the best instructions."""

    rounds: int = Field(0, ge=0, le=100)
    parents: int = Field(3, ge=1)
    candidates: int = Field(12, ge=1)
    """Variants asked for in each round."""


class ResampleProposer(Proposer):
    title = "Resample"

    def __init__(self, writer: Writer, options: ResampleOptions) -> None:
        self._writer, self.options, self.wanted = writer, options, options.candidates

    def propose(self, round: Round) -> list[Proposal]:
        parents = islice(cycle(round.parents[: self.options.parents]), round.count)
        briefs = [
            Brief(
                RESAMPLE,
                {"instruction": parent.instruction},
                (),
                "resample",
                f"{round.name}/{n}",
                self._writer.columns.placed(parent.instruction),
            )
            for n, parent in enumerate(parents)
        ]
        return self._writer.write(round.name, briefs)
