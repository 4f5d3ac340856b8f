"""A search's result, as Python callers get it."""

import os
from dataclasses import dataclass
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import TypeAdapter, ValidationError

from ape.core.errors import InputError
from ape.core.paths import user_path
from ape.results.findings import FORMAT_VERSION, Findings
from ape.results.migration import migrate
from ape.runs import read_stored

TableName = Literal["candidates", "examples"]


@dataclass(frozen=True, kw_only=True, repr=False)
class SearchResult(Findings):
    folder: Path | None = None
    """Where the run is stored."""

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Read a finished search back from its folder."""
        path = user_path(folder)
        stored = read_stored(path, "search", "result.json")
        try:
            if stored.get("version", 1) > FORMAT_VERSION:
                raise InputError(f"{path} is from a later version of APE. Upgrade to open it.")
            findings = TypeAdapter(Findings).validate_python(migrate(stored))
        except ValidationError, LookupError, TypeError, AttributeError:
            raise InputError(
                f"{path / 'result.json'} is damaged. Run the same `ape search` with another --out; "
                "cached replies are reused."
            ) from None
        return cls(**vars(findings), folder=path)

    def records(self, table: TableName = "candidates") -> list[dict[str, Any]]:
        """The candidates, best first, or the held-out examples, as one flat dict each."""
        if table == "candidates":
            return [
                {
                    "instruction": candidate.instruction,
                    "score": candidate.score,
                    "n": candidate.n,
                    "logprob": candidate.logprob,
                    "demos": candidate.layout.nearest or len(candidate.demos),
                    "origin": candidate.origin,
                }
                for candidate in self.candidates
            ]
        if table == "examples":
            return [
                {
                    "input": outcome.example.input,
                    "expected": outcome.example.output,
                    "output": outcome.output,
                    "score": outcome.score,
                    "baseline_output": outcome.baseline_output,
                    "baseline_score": outcome.baseline_score,
                }
                for outcome in self.outcomes
            ]
        raise InputError(f'Unknown table "{table}". Choose from: candidates, examples.')

    def to_dataframe(self, table: TableName = "candidates") -> Any:
        """`records` as a pandas DataFrame."""
        if not find_spec("pandas"):
            raise InputError("to_dataframe needs pandas. Run: pip install pandas")
        import pandas

        return pandas.DataFrame(self.records(table))

    def __repr__(self) -> str:
        # The generated one would print every example.
        return f"SearchResult(instruction={self.best.instruction!r}, test={self.test!r})"

    def _repr_html_(self) -> str:
        test = self.test
        figures = "no example was scored"
        if test.score is not None:
            figures = (
                f"{test.score:.3f} against the baseline's {test.baseline_score:.3f} on {test.n} "
                f"held-out examples (gain's {100 * test.level:.4g}% interval: "
                f"{test.ci[0]:+.3f} to {test.ci[1]:+.3f})"
            )
        leaders = "".join(
            f"<tr><td>{c.score:.3f}</td><td>{c.n}</td><td>{len(c.demos)}</td>"
            f'<td style="text-align:left">{escape(c.instruction)}</td></tr>'
            for c in self.candidates[:5]
        )
        # The classes keep MathJax from reading a prompt's dollar signs as formulas.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{test.verdict.replace('_', ' ').capitalize()}</b>: {figures}. "
            f"{escape(test.advice)}</p>"
            f'<pre style="white-space:pre-wrap">{escape(self.best.instruction)}</pre>'
            "<table><tr><th>Selection score</th><th>Examples</th><th>Demos</th>"
            f'<th style="text-align:left">Instruction</th></tr>{leaders}</table></div>'
        )


RunSource = SearchResult | str | os.PathLike[str]


def as_result(run: RunSource) -> SearchResult:
    """`run` itself, or the result in that folder."""
    return run if isinstance(run, SearchResult) else SearchResult.load(run)
