"""The models of a benchmark, and the folder in which its finished runs are saved."""

import argparse
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ape.api.run import Run, open_run
from ape.backends.base import Backend
from ape.backends.shared import SharedModel
from ape.config.common import RunConfig
from ape.core.seeds import derive_seed
from benchmarks.comparison.tasks import NAMES

_MODEL = "hf:HuggingFaceTB/SmolLM3-3B"


@dataclass(frozen=True)
class Bench:
    run: Run
    target: Backend
    proposer: Backend
    folder: Path

    def load(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def save(self, name: str, value: object) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{name}.part"
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / f"{name}.json")


def argument_parser(description: str | None, tasks: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default=_MODEL)
    parser.add_argument("--proposer", help="by default the model")
    parser.add_argument("--options", type=json.loads, default={}, help="the models', as JSON")
    parser.add_argument("--tasks", nargs="+", choices=NAMES, default=tasks)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--calls", type=int, default=600, help="of the target, for a peer's run")
    parser.add_argument("--test", type=int, default=200, help="the most held-out examples")
    parser.add_argument("--budget-usd", type=float, help="cap on all runs together")
    parser.add_argument("--work", type=Path, default=Path("ape-runs/benchmarks"))
    return parser


@contextmanager
def open_bench(kind: str, args: argparse.Namespace) -> Iterator[Bench]:
    """Replies come from the shared cache, so a run that was cut short resumes at no cost."""
    args.proposer = args.proposer or args.model
    config = RunConfig.model_validate({"budget": {"usd": args.budget_usd}})
    inputs = {name: str(value) for name, value in vars(args).items() if name != "budget_usd"}
    with open_run(kind, config, inputs) as run:
        target, proposer = (
            SharedModel(run.backend(model, args.options)) for model in (args.model, args.proposer)
        )
        models = f"{derive_seed(args.model, args.proposer, json.dumps(args.options)):x}"[:8]
        yield Bench(run, target, proposer, args.work / f"{kind}-{models}")
