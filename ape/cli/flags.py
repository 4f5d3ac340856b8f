"""The flags that commands share. A command declares its own as the fields of a subclass."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ape.core.errors import InputError

_MODELS = "openai:NAME, anthropic:NAME, gemini:NAME, azure:DEPLOYMENT or hf:NAME_OR_FOLDER."
_METRICS = (
    "exact_match, f1, edits, set, contains, number, choice, json, strict_json, tool_call, judge, "
    "or module:function."
)
_NOT_SETTINGS = ("config", "assignments", "no_cache", "as_json", "dry_run")

RunArgument = Annotated[Path, Argument(help="The folder of a finished search.")]
ModelFlag = Annotated[str | None, Option(help=_MODELS)]
ModelsFlag = Annotated[list[str] | None, Option(help=f"{_MODELS} Repeatable.")]
ProposerFlag = Annotated[str | None, Option(help="The model that writes instructions, if another.")]
DryRunFlag = Annotated[bool, Option("--dry-run", help="Estimate the cost, and call no model.")]
JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


@dataclass(frozen=True, kw_only=True)
class RunFlags:
    """A field that is a setting has that setting's name, and is None unless it was given."""

    config: Annotated[Path | None, Option(help="A YAML file of settings.")] = None
    budget_usd: Annotated[float | None, Option(help="A hard cap in dollars.")] = None
    budget_calls: Annotated[int | None, Option(help="A hard cap on calls.")] = None
    budget_tokens: Annotated[int | None, Option(help="A hard cap on input plus output tokens.")] = (
        None
    )
    seed: Annotated[int | None, Option(help="Fixes every random choice.")] = None
    out: Annotated[Path | None, Option(help="The run's folder.")] = None
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any other setting. Repeatable."),
    ] = None
    no_cache: Annotated[bool, Option("--no-cache", help="Leave the shared cache alone.")] = False
    as_json: JsonFlag = False

    def keywords(self) -> dict[str, Any]:
        """For the library: the flags that were given, over the `--set` values, and the config."""
        from ape.config.loading import parse_assignments

        try:
            " ".join(sys.argv).encode()
        except UnicodeEncodeError:
            raise InputError("An argument is not valid text here. Use a UTF-8 locale.") from None
        given = {
            name.replace("budget_", "budget."): value
            for name, value in vars(self).items()
            if value is not None and name not in _NOT_SETTINGS
        }
        given |= {"cache": False} if self.no_cache else {}
        return parse_assignments(self.assignments or ()) | given | {"config": self.config}


@dataclass(frozen=True, kw_only=True)
class TaskFlags(RunFlags):
    data: Annotated[Path | None, Argument(help="A file of examples.")] = None
    input: Annotated[
        list[str] | None, Option(help="A column that holds the input. Repeatable.")
    ] = None
    output: Annotated[str | None, Option(help="The column of answers.")] = None
    metric: Annotated[str | None, Option(help=_METRICS)] = None
    rubric: Annotated[
        str | None, Option(help="What makes a reply good, for a judge to grade by.")
    ] = None
    program: Annotated[
        str | None, Option(help="module:function, which calls your named prompts.")
    ] = None


def with_flags[FlagsT: RunFlags](command: Callable[[FlagsT], None]) -> Callable[..., None]:
    """The command as Typer takes it: with a parameter for each field of its one argument."""
    kind = inspect.get_annotations(command)["flags"]

    def flat(**values: Any) -> None:
        command(kind(**values))

    # The command's own flags come first in its help.
    fields = {n: hint for own in kind.__mro__ for n, hint in inspect.get_annotations(own).items()}
    parameters = inspect.signature(kind).parameters
    flat.__name__, flat.__doc__, flat.__annotations__ = command.__name__, command.__doc__, fields
    vars(flat)["__signature__"] = inspect.Signature([parameters[name] for name in fields])
    return flat
