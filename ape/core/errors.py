"""The errors that users see. Each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class ApeError(Exception):
    """Something went wrong that APE can explain without a traceback."""


class InputError(ApeError, ValueError):
    """The data, the config or the choice of model cannot work (exit status 2)."""


class RunError(ApeError):
    """A run started and could not finish (exit status 1)."""


class NoProposal(RunError):
    """The proposer answered, but never with a usable instruction."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that points from a misspelt name to the nearest valid one, or to them all."""
    names = sorted(valid)
    nearest = get_close_matches(name, names, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from: {', '.join(names)}."
