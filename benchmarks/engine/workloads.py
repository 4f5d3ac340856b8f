"""The grids and prompts that are timed.

`candidates.json` holds what SmolLM2-1.7B-Instruct proposed in real searches: whole instructions,
best first, and for the two long prompts the lines that it would add.
"""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from ape.api.task import prepare_task, with_labels
from ape.backends.base import Backend
from ape.config.common import TaskConfig
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.requests import GenerateRequest, Message, ScoreRequest
from ape.core.user_prompts import Columns, as_written
from ape.data.reading import read_examples
from ape.programs.base import Job, Rollout
from ape.programs.direct import DirectProgram
from ape.programs.task import Task
from ape.score.profile import profile_answers
from ape.suites import arithmetic, instruction_induction

MODELS = {"135M": "HuggingFaceTB/SmolLM2-135M-Instruct", "3B": "HuggingFaceTB/SmolLM3-3B"}
FREE_TOKENS = {"135M": 128, "3B": 48}
_SIZES = {
    "short": {"135M": (16, 24), "3B": (6, 12)},
    "labels": {"135M": (4, 40), "3B": (4, 12)},
    "json": {"135M": (4, 24), "3B": (3, 8)},
}
"""Candidates by examples. The 3B's are small to keep within the hour. A larger grid shares more."""
_CANDIDATES = json.loads(Path(__file__).with_name("candidates.json").read_text())


@dataclass(frozen=True)
class Grid:
    prompts: list[Prompt]
    examples: list[Example]
    settings: dict
    has_leader: bool = False
    """Then the first prompt runs before the others, as in a search by edits."""

    def stages(self) -> list[list[Job]]:
        groups = [self.prompts[:1], self.prompts[1:]] if self.has_leader else [self.prompts]
        return [[(prompt, e) for e in self.examples for prompt in group] for group in groups]

    def task(self, backend: Backend) -> Task:
        return prepare_task(TaskConfig(**self.settings), read_examples(self.examples), backend)

    def run(self, backend: Backend) -> list[Rollout]:
        """As a search does, with its drafts, hints and stop rules."""
        program = DirectProgram(self.task(backend))
        return [
            rollout
            for jobs in self.stages()
            for rollout in program.run(jobs, full=False, advance=lambda *_: None)
        ]

    def requests(self, backend: Backend) -> list[list[GenerateRequest]]:
        """The same calls, as a server gets them."""
        task = self.task(backend)
        return [
            [GenerateRequest(p.for_example(e), **task.decoding(p)) for p, e in jobs]
            for jobs in self.stages()
        ]

    def scores(self, backend: Backend, texts: list[str]) -> list[float]:
        task, jobs = self.task(backend), [job for jobs in self.stages() for job in jobs]
        read = [(task.read(text, *job), job[1]) for text, job in zip(texts, jobs, strict=True)]
        return [grade.score for grade in task.metric.grade(read)]

    def scoring(self) -> list[ScoreRequest]:
        return [
            ScoreRequest(prompt.for_example(example), prompt.continuation(example.output))
            for jobs in self.stages()
            for prompt, example in jobs
        ]


def grid(workload: str, size: str) -> Grid:
    candidates, examples = _SIZES[workload][size]
    if workload == "short":
        return induced("antonyms", candidates, examples)
    if workload == "labels":
        return edited("banking77", candidates, examples, max_tokens=12)
    return edited("snips", candidates, examples, max_tokens=64, demos=6)


def induced(name: str, candidates: int, examples: int, demos: int = 0) -> Grid:
    """Instructions from across a search's ranking, good and bad, on the task's first examples."""
    task, ranked = instruction_induction.load_task(name), _CANDIDATES[name]
    picks = [ranked[at * (len(ranked) - 1) // (candidates - 1)] for at in range(candidates)]
    layout = Layout(stop=("\n",))
    prompts = [Prompt(instruction, tuple(task.train[:demos]), layout) for instruction in picks]
    return Grid(prompts, list(task.test[:examples]), {"metric": task.metric})


def edited(name: str, candidates: int, examples: int, max_tokens: int, demos: int = 0) -> Grid:
    """A task's own prompt, and challengers that each add a line to it."""
    folder = Path(os.environ["APE_DATA_DIR"], "tasks", name)
    rows = read_examples(folder / "train.jsonl", input="input", output="output").examples
    rows = with_labels(rows, profile_answers(rows))
    layout = replace(Layout(), template="", stop=("\n",))
    text = (folder / "prompt.txt").read_text()
    if demos:
        text += f"\nExamples:\n\n{layout.format_demos(rows[-demos:])}\n"
    lines = text.splitlines()
    texts = ["\n".join([*lines[:at], new, *lines[at:]]) + "\n" for at, new in _CANDIDATES[name]]
    prompts = [as_written(one, Columns(), layout) for one in (text, *texts)[:candidates]]
    call = {"max_tokens": max_tokens, "stop": ["\n"]}
    return Grid(prompts, rows[:examples], {"call": call}, has_leader=True)


def reasoning(rows: int, size: str, repeat: int) -> list[GenerateRequest]:
    """Greedy chains of thought on MultiArith. Each repeat has new questions, since Ollama cannot
    be made to forget."""
    begun = Message("assistant", "Let's think step by step.")
    questions = arithmetic.load_task("multiarith").test[repeat * rows :][:rows]
    return [
        GenerateRequest((Message("user", example.input), begun), max_tokens=FREE_TOKENS[size])
        for example in questions
    ]
