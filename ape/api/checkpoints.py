"""A finished search's state in its folder, from which a larger budget goes on."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ape.api.run import Run
from ape.core.errors import InputError
from ape.core.prompts import Prompt
from ape.core.replies import Usage
from ape.optimize.chains import Chains
from ape.optimize.state import SearchState, StageRecord
from ape.programs.base import Rollout
from ape.runs import read_stored
from ape.table import ScoreTable

_StoredRow = list[list[Any]]
"""For each rollout: the example's position, then the values of `_pack`."""


@dataclass(frozen=True)
class Checkpoint:
    """The stored format of `table-N.json`. Prompts are named by their position in `prompts`."""

    prompts: list[Prompt]
    origins: list[str | None]
    selection: list[_StoredRow]
    test: list[_StoredRow]
    stages: list[tuple[str, int, list[tuple[int, float]], Usage]]
    rounds: dict[str, int]
    size: int
    leaders: tuple[int, int]
    paid: Usage
    """For the replies in here."""
    chains: Chains | None
    version: int = 1

    def restore(self, state: SearchState) -> None:
        prompts = self.prompts
        for table, rows in ((state.selection, self.selection), (state.test, self.test)):
            for prompt, row in zip(prompts, rows, strict=True):
                table.rows[prompt] = {at: _unpack(values) for at, *values in row}
        state.origins = {p: o for p, o in zip(prompts, self.origins, strict=True) if o}
        state.stages = [
            StageRecord(name, examples, [(prompts[at], score) for at, score in scores], usage)
            for name, examples, scores, usage in self.stages
        ]
        state.rounds, state.size = self.rounds, self.size
        state.leader, state.plain_leader = (prompts[at] for at in self.leaders)


def save_checkpoint(run: Run, leg: int, state: SearchState, chains: Chains | None) -> None:
    """Each leg has a file of its own, so a kill cannot pair a result with another's table."""
    assert state.leader and state.plain_leader
    prompts = list(dict.fromkeys([*state.origins, *state.test.rows]))
    places = {prompt: at for at, prompt in enumerate(prompts)}

    def rows(table: ScoreTable[Prompt]) -> list[_StoredRow]:
        return [[[at, *_pack(one)] for at, one in table.rows[p].items()] for p in prompts]

    checkpoint = Checkpoint(
        prompts,
        [state.origins.get(prompt) for prompt in prompts],
        rows(state.selection),
        rows(state.test),
        [
            (s.name, s.examples, [(places[p], x) for p, x in s.scores], s.usage)
            for s in state.stages
        ],
        state.rounds,
        state.size,
        (places[state.leader], places[state.plain_leader]),
        run.ledger.useful,
        chains,
    )
    run.write_json(file_name(leg), checkpoint, indent=None)


def load_checkpoint(run: Run, leg: int) -> Checkpoint:
    assert run.folder is not None
    try:
        return TypeAdapter(Checkpoint).validate_python(
            read_stored(run.folder, "search", file_name(leg))
        )
    except (ValidationError, InputError):
        raise InputError(
            f"{run.folder / file_name(leg)} is missing or damaged, so this search cannot go on. "
            "Name another folder with --out; cached replies are still reused."
        ) from None


def file_name(leg: int) -> str:
    return f"table-{leg}.json"


def _pack(rollout: Rollout) -> list[Any]:
    usage = rollout.usage
    return [
        *(rollout.score, rollout.logprob, rollout.output, rollout.finish_reason),
        *(rollout.feedback, rollout.max_tokens, rollout.fault),
        *(usage.calls, usage.input_tokens, usage.output_tokens, usage.cost_usd),
    ]


def _unpack(values: list[Any]) -> Rollout:
    score, logprob, output, finish, feedback, limit, fault, *usage = values
    logprob = None if logprob is None else float(logprob)  # An infinity is stored as text.
    return Rollout(float(score), output, finish, logprob, feedback, Usage(*usage), limit, fault)
