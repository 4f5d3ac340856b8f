"""APE, the Automatic Prompt Engineer: find the best prompt for a set of examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ape.api.estimating import estimate as estimate
    from ape.api.evaluating import evaluate as evaluate
    from ape.api.probing import probe as probe
    from ape.api.searching import search as search
    from ape.api.starter import init as init
    from ape.backends.base import Backend as Backend
    from ape.backends.loading import load_backend as load_backend
    from ape.core.errors import ApeError as ApeError
    from ape.core.errors import InputError as InputError
    from ape.core.errors import RunError as RunError
    from ape.core.examples import Example as Example
    from ape.core.replies import Failure as Failure
    from ape.core.replies import Generation as Generation
    from ape.core.replies import Likelihood as Likelihood
    from ape.core.replies import Usage as Usage
    from ape.core.requests import GenerateRequest as GenerateRequest
    from ape.core.requests import InfillRequest as InfillRequest
    from ape.core.requests import ScoreRequest as ScoreRequest
    from ape.report.comparison_files import write_charts as write_charts
    from ape.report.export import export as export
    from ape.report.export import write_exports as write_exports
    from ape.report.html import write_report as write_report
    from ape.results.search import SearchResult as SearchResult
    from ape.suites.runner import bench as bench

# Names load on first use, which keeps `import ape` and `ape --help` quick.
_HOMES = {
    "search": "api.searching",
    "evaluate": "api.evaluating",
    "bench": "suites.runner",
    "probe": "api.probing",
    "write_charts": "report.comparison_files",
    "estimate": "api.estimating",
    "SearchResult": "results.search",
    "write_report": "report.html",
    "export": "report.export",
    "write_exports": "report.export",
    "init": "api.starter",
    "Backend": "backends.base",
    "load_backend": "backends.loading",
    "ApeError": "core.errors",
    "InputError": "core.errors",
    "RunError": "core.errors",
    "Example": "core.examples",
    "Failure": "core.replies",
    "Generation": "core.replies",
    "Likelihood": "core.replies",
    "Usage": "core.replies",
    "GenerateRequest": "core.requests",
    "InfillRequest": "core.requests",
    "ScoreRequest": "core.requests",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ape' has no attribute {name!r}")
    return getattr(import_module(f"ape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
