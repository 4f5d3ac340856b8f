"""The models of a benchmark, and the folder in which its finished runs are saved."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ape.api.run import Run, open_run
from ape.backends.base import Backend
from ape.backends.shared import SharedModel
from ape.config.common import RunConfig
from ape.core.seeds import derive_seed

_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
_PROPOSER = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"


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

    def once(self, name: str, work: Callable[[], object]) -> Any:
        if self.load(name) is None:
            self.save(name, work())
            print(f"Saved {name}", file=sys.stderr)
        return self.load(name)


def argument_parser(description: str | None, tasks: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default=_MODEL)
    parser.add_argument("--proposer", help=f"by default the model, or for {_MODEL} the 1.7B")
    parser.add_argument("--tasks", nargs="+", default=tasks)
    parser.add_argument("--budget-usd", type=float, help="cap on all runs together")
    parser.add_argument("--work", type=Path, default=Path("ape-runs/benchmarks"))
    return parser


@contextmanager
def open_bench(kind: str, args: argparse.Namespace) -> Iterator[Bench]:
    """Replies come from the shared cache, so a run that was cut short resumes at no cost."""
    args.proposer = args.proposer or (_PROPOSER if args.model == _MODEL else args.model)
    config = RunConfig.model_validate({"budget": {"usd": args.budget_usd}})
    inputs = {name: str(value) for name, value in vars(args).items() if name != "budget_usd"}
    with open_run(kind, config, inputs) as run:
        target, proposer = (SharedModel(run.backend(m)) for m in (args.model, args.proposer))
        models = f"{derive_seed(args.model, args.proposer):x}"[:8]
        yield Bench(run, target, proposer, args.work / f"{kind}-{models}")
