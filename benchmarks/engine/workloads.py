"""The grids and prompts that are timed.

`candidates.json` holds what SmolLM2-1.7B-Instruct proposed in searches of each task, best first.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.requests import GenerateRequest, Message, ScoreRequest
from ape.core.templates import fill
from ape.propose.meta_prompts import BUILT_IN, DEFAULTS
from ape.score.answers import extract_answer
from ape.score.profile import profile_answers
from ape.score.text_metrics import TEXT_METRICS, TextMetric
from ape.suites import arithmetic, bbii, instruction_induction

WORKLOADS = {
    "zero-shot": (instruction_induction, "antonyms", 0),
    "five-demos": (instruction_induction, "antonyms", 5),
    "choice": (bbii, "ruin_names", 0),
    "long": (instruction_induction, "sentence_similarity", 0),
}


def model_name(size: str) -> str:
    return f"HuggingFaceTB/SmolLM2-{size}-Instruct"


@dataclass(frozen=True)
class Grid:
    cells: list[tuple[Prompt, Example]]
    metric: TextMetric
    max_tokens: int

    def scoring(self) -> list[ScoreRequest]:
        """The right answer of each cell, or every option where there is a choice."""
        return [
            ScoreRequest(prompt.for_example(example), prompt.continuation(answer))
            for prompt, example in self.cells
            for answer in example.choices or [example.output]
        ]

    def execution(self) -> list[GenerateRequest]:
        """The requests that a search sends."""
        return [
            GenerateRequest(
                prompt.for_example(example),
                draft=prompt.continuation(example.output),
                stop_rule=self.metric.stop_rule(example),
                stop=["\n"],
                max_tokens=self.max_tokens,
            )
            for prompt, example in self.cells
        ]

    def verdicts(self, texts: list[str]) -> list[float]:
        return [
            self.metric.score(extract_answer(text, multiline=False), example)
            for text, (_, example) in zip(texts, self.cells, strict=True)
        ]


def grid(workload: str, candidates: int, examples: int) -> Grid:
    """Candidates from across the ranking, good and bad, on the task's first examples."""
    suite, name, demos = WORKLOADS[workload]
    task = suite.load_task(name)
    ranked = json.loads(Path(__file__).with_name("candidates.json").read_text())[name]
    picks = [ranked[at * (len(ranked) - 1) // (candidates - 1)] for at in range(candidates)]
    prompts = [Prompt(instruction, tuple(task.train[:demos])) for instruction in picks]
    pool = [*task.test, *task.train[demos:]][:examples]
    cells = [(prompt, example) for prompt in prompts for example in pool]
    return Grid(cells, TEXT_METRICS[task.metric], profile_answers(pool).max_tokens)


def proposals() -> list[GenerateRequest]:
    """Five samples from each of ten meta-prompts, with a search's default settings."""
    train = instruction_induction.load_task("antonyms").train
    names = DEFAULTS["forward"]
    requests = []
    for at in range(10):
        meta = BUILT_IN[names[at % len(names)]]
        demos = Layout(demo=meta.demo).format_demos(train[5 * at : 5 * at + 5])
        chat = (
            Message("user", fill(meta.template, {"demos": demos})),
            Message("assistant", meta.reply_start.rstrip()),
        )
        settings = {"temperature": 0.9, "top_p": 0.9, "max_tokens": 48, "stop": ["\n"]}
        requests += [GenerateRequest(chat, seed=5 * at + n, **settings) for n in range(5)]
    return requests


def reasoning() -> list[GenerateRequest]:
    """Greedy chains of thought of up to 128 tokens, on 32 MultiArith questions."""
    begun = Message("assistant", "Let's think step by step.")
    return [
        GenerateRequest((Message("user", example.input), begun), max_tokens=128)
        for example in arithmetic.load_task("multiarith").test[:32]
    ]
