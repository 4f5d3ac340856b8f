"""APE, the Automatic Prompt Engineer: find the best prompt for a set of examples."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

# The stub lists the public names. Each loads on first use, which keeps `import ape` quick.
_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: module for module, name in re.findall(r"from (\S+) import (\w+)", _STUB)}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ape' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
