"""`ape search`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from ape.cli import conduct
from ape.cli.flags import DryRunFlag, ModelFlag, ProposerFlag, TaskFlags, with_flags


@dataclass(frozen=True, kw_only=True)
class SearchFlags(TaskFlags):
    model: ModelFlag = None
    proposer: ProposerFlag = None
    prompt: Annotated[
        str | None, Option(help="Your prompt today: the baseline, and what APE edits.")
    ] = None
    prompt_file: Annotated[
        Path | None, Option(help="Your prompt as a text file, or JSON or YAML messages.")
    ] = None
    shorten: Annotated[
        bool | None, Option("--shorten", help="Find the cheapest prompt that is as good as yours.")
    ] = None
    must_pass: Annotated[Path | None, Option(help="A file of examples that no edit may break.")] = (
        None
    )
    description: Annotated[str | None, Option(help="What the task is.")] = None
    test: Annotated[Path | None, Option(help="Your own file of held-out examples.")] = None
    objective: Annotated[
        str | None,
        Option(help="mean, macro_f1, balanced_accuracy, recall:LABEL or module:function."),
    ] = None
    dry_run: DryRunFlag = False


@with_flags
def search(flags: SearchFlags) -> None:
    """Improve your prompt on a file of examples, or write one from them."""
    with conduct.reporting_errors():
        from ape.api import estimating, searching
        from ape.report.terminal import print_findings

        if flags.dry_run:
            conduct.show_estimate(estimating.estimate(**flags.keywords()), flags.as_json)
            return
        with conduct.showing_progress() as on_event:
            result = searching.search(on_event=on_event, **flags.keywords())
        if flags.as_json:
            conduct.print_json(result)
        else:
            print_findings(result, result.folder)
