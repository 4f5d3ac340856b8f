"""A search as one HTML page that needs no other file and no network."""

import base64
import hashlib
import os
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ape.core.errors import InputError
from ape.core.requests import as_text
from ape.core.text import clip
from ape.report.changes import describe_change, describe_evidence, untouched
from ape.report.confusion import confusion_matrix
from ape.report.costs import describe_saving, describe_serving_cost, format_dollars
from ape.report.diff import diff_words
from ape.report.placeholders import call_settings, open_winner
from ape.report.search_charts import is_same_prompt, race_chart, spend_chart, summary
from ape.report.wording import label_rows, verdict_remarks
from ape.results.findings import Findings, Outcome
from ape.results.search import RunSource, as_result

_MOST_EXAMPLES = 100
_MOST_CHARS = 2000


def write_report(run: RunSource, out: str | os.PathLike[str] | None = None) -> Path:
    """Write the page to `out`, an .html file or a folder; by default to the run's folder."""
    result = as_result(run)
    path = Path(out or result.folder or ".")
    if path.suffix != ".html":
        path /= "report.html"
    if path.exists() and not _is_a_report(path):
        raise InputError(
            f"{path} exists and is not a report, so APE will not overwrite it. "
            "Name another file with --out."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    # A model can emit half a surrogate pair, which UTF-8 cannot hold.
    path.write_text(render_report(result), encoding="utf-8", errors="replace")
    return path


def _is_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1000)
    return not start or b"<title>APE search report</title>" in start


def render_report(findings: Findings) -> str:
    environment = Environment(
        loader=PackageLoader("ape.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["clip"] = lambda text: clip(text, _MOST_CHARS)
    environment.filters["summary"] = partial(summary, findings)
    environment.filters["described"] = describe_change
    environment.filters["evidence"] = describe_evidence
    environment.filters["as_text"] = as_text
    environment.globals["diff_words"] = diff_words
    environment.tests["same_prompt"] = is_same_prompt
    script = files("ape.report").joinpath("page/report.js").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(
        vars(findings),
        serving_cost=describe_serving_cost(findings.test),
        remarks=verdict_remarks(findings),
        winner=None if findings.best.named else open_winner(findings),
        untouched=untouched(findings),
        race_chart=race_chart(findings),
        spend_chart=spend_chart(findings),
        call=call_settings(findings),
        cost=format_dollars(findings.usage.cost_usd) + describe_saving(findings.usage),
        groups=_group_outcomes(findings.outcomes),
        label_rows=label_rows(findings.test, 2 * _MOST_EXAMPLES),
        most_examples=_MOST_EXAMPLES,
        confusion=confusion_matrix(findings.outcomes),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _group_outcomes(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    by_change = sorted(outcomes, key=lambda o: -abs(o.score - o.baseline_score))
    return {
        "Fixed": [o for o in by_change if o.score > o.baseline_score],
        "Broke": [o for o in by_change if o.score < o.baseline_score],
        "Still wrong": [o for o in outcomes if o.score == o.baseline_score < 1],
    }
