"""Local models, run by transformers on a prefix-sharing engine.

The exports load on first use, so that the planner imports without torch and the engine without
pydantic.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ape.backends.hf.backend import HFBackend
    from ape.backends.hf.options import HFOptions

__all__ = ["HFBackend", "HFOptions"]

_MODULES = {"HFBackend": "backend", "HFOptions": "options"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
