"""Full grids of a real search's candidates by examples, recorded once and raced many times."""

from collections.abc import Sequence

from ape.api.task import with_labels
from ape.core.examples import Example
from ape.core.seeds import derive_rng
from benchmarks.search.arena import Arena

CANDIDATES, EXAMPLES, FURTHER = 50, 200, 100


def record_grid(arena: Arena) -> dict[str, object]:
    """Each row holds a score and the right answer's log-probability for every example."""
    settings = {
        "propose": {"candidates": 75},
        "race": {"first_examples": 2, "keep": 0.01, "finalists": 1},
        "reflect": {"rounds": 0},
        "demos": {"max": 0},
    }
    found = sorted(candidate.instruction for candidate in arena.search(settings).candidates)
    instructions = derive_rng("grid", arena.name).sample(found, min(CANDIDATES, len(found)))
    examples = _unseen(arena)[:EXAMPLES]
    rows = [
        arena.cells([(arena.prompt(instruction), example) for example in examples])
        for instruction in instructions
    ]
    return {
        "instructions": instructions,
        "rows": [[(cell.score, cell.logprob) for cell in row] for row in rows],
    }


def further_scores(arena: Arena, instruction: str) -> Sequence[float]:
    """Scores on examples that are not in the grid."""
    jobs = [(arena.prompt(instruction), example) for example in _unseen(arena)[EXAMPLES:]]
    return [cell.score for cell in arena.cells(jobs)]


def _unseen(arena: Arena) -> list[Example]:
    return with_labels(arena.spare[: EXAMPLES + FURTHER], arena.profile)
