"""A user's own functions, which settings name as module:function."""

import hashlib
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ape.core.errors import InputError


def import_function(spec: str, role: str, contract: str) -> Callable[..., Any]:
    """The `module:function`, from the installed packages or else the current folder."""
    module, _, name = spec.rpartition(":")
    path = sys.path
    sys.path = [*path, str(Path.cwd())]  # Last, so that a file there cannot pose as a library.
    try:
        function: Callable[..., Any] = getattr(
            importlib.import_module(module.removesuffix(".py")), name
        )
    except Exception as error:
        raise InputError(
            f'Cannot load the {role} "{spec}": {error!r}. Write module:function, '
            "for a module that is installed or in the current folder."
        ) from error
    finally:
        sys.path = path
    if not callable(function):
        raise InputError(f'"{spec}" is not a function. {contract}')
    return function


def code_digest(*specs: object) -> str:
    """Changes with the source file of any function among `specs`, or named as module:function."""
    digest = hashlib.sha256()
    for spec in specs:
        is_named = isinstance(spec, str) and ":" in spec
        function = import_function(str(spec), "function", "") if is_named else spec
        file = getattr(sys.modules.get(getattr(function, "__module__", "")), "__file__", None)
        if callable(function) and file and Path(file).is_file():
            digest.update(Path(file).read_bytes())
    return digest.hexdigest()
