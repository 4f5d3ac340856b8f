"""Local models, run by transformers on a prefix-sharing engine.

The exports load on first use, so that the planner imports without torch and the engine without
pydantic.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ape.backends.hf.backend import HFBackend
    from ape.backends.hf.options import HFOptions

__all__ = ["HFBackend", "HFOptions"]

# torch's threads spin for milliseconds while they wait for each other. If another program takes
# one of their cores, that makes every small operation cost a time slice. OpenMP reads this once,
# when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")

_MODULES = {"HFBackend": "backend", "HFOptions": "options"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
