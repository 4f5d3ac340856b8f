"""The same answer to every question: what a prompt has to beat to be worth anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from ape.core.replies import Failure, Generation
from ape.programs.base import Advance, Job, Program, Rollout
from ape.programs.direct import grade_replies
from ape.programs.task import Task
from ape.programs.token_limits import Reply


@dataclass(frozen=True)
class ConstantProgram(Program):
    """Answers with the prompt's instruction, and calls no model but a judge."""

    task: Task

    def run(self, jobs: Sequence[Job], *, full: bool, advance: Advance) -> list[Rollout | Failure]:
        return grade_replies(self.task, jobs, [Reply(Generation(p.instruction)) for p, _ in jobs])
