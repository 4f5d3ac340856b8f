"""`ape probe`."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from ape.cli import conduct
from ape.cli.flags import ModelsFlag, RunFlags, with_flags


@dataclass(frozen=True, kw_only=True)
class ProbeFlags(RunFlags):
    prompts: Annotated[list[str] | None, Option("--prompt", help="The question. Repeatable.")] = (
        None
    )
    answers: Annotated[
        str | None, Option(help="A range such as 1..30, or a list such as heads,tails.")
    ] = None
    model: ModelsFlag = None
    prefill: Annotated[str | None, Option(help="Begins the reply.")] = None
    temperature: Annotated[float | None, Option(help="Applied to every token.")] = None
    top_p: Annotated[float | None, Option(help="Applied after the temperature.")] = None
    top_k: Annotated[int | None, Option(help="Applied after the temperature.")] = None
    target: Annotated[
        str | None, Option(help="The weights that the answers should have, such as 7,3.")
    ] = None
    samples: Annotated[int | None, Option(help="Also draw this many replies.")] = None


@with_flags
def probe(flags: ProbeFlags) -> None:
    """Show the probability of each answer in a set."""
    with conduct.reporting_errors():
        from ape.api import probing
        from ape.report.comparison_files import write_charts
        from ape.report.probe_view import print_probe

        with conduct.showing_progress() as on_event:
            result = probing.probe(on_event=on_event, **flags.keywords())
        write_charts(result)
        if flags.as_json:
            conduct.print_json(result)
        else:
            print_probe(result)
