"""The charts and spreadsheets of an evaluation or a probe."""

from collections.abc import Iterator
from pathlib import Path

from ape.core.text import clip
from ape.report.charts import Axes, Series, bar_chart, line_chart, scatter_chart
from ape.report.probe_view import charted_answers
from ape.report.spreadsheet import to_csv
from ape.results.evaluation import Evaluation
from ape.results.probe import ProbeResult

_MOST_BARS = 50


def write_charts(result: Evaluation | ProbeResult) -> list[Path]:
    """Write the SVG charts, and an evaluation's CSV tables, into the run's folder."""
    if result.folder is None:
        return []
    files = _eval_files(result) if isinstance(result, Evaluation) else _probe_files(result)
    paths = []
    for name, text in files:
        paths.append(result.folder / name)
        paths[-1].write_bytes(text.encode(errors="backslashreplace"))
    return paths


def _eval_files(result: Evaluation) -> Iterator[tuple[str, str]]:
    yield "rows.csv", _rows_csv(result)
    yield "outputs.csv", _outputs_csv(result)
    yield "frontier.svg", _frontier(result)
    series = []
    for number, row in enumerate(result.rows, 1):
        if row.curve:
            name, points = f"{number}. {clip(row.label, 70)}", row.curve.points
            series.append(Series(name, [(point.n, point.score) for point in points]))
            series.append(Series(f"{number}. pass@n", [(p.n, p.ceiling) for p in points]))
    if series:
        yield "samples.svg", line_chart(series, Axes(x="Samples", y=result.metric, y_range=(0, 1)))


def _frontier(result: Evaluation) -> str:
    in_dollars = result.cost_unit == "usd"
    series = [
        Series(
            f"{number}. {clip(row.label, 90)}",
            [(row.usage.cost_usd or 0 if in_dollars else row.usage.tokens, row.score)],
            muted=not row.frontier,
        )
        for number, row in enumerate(result.rows, 1)
    ]
    axes = Axes(
        title="Score against cost; grey rows are beaten on both",
        x="Dollars" if in_dollars else "Tokens",
        y=result.metric,
        y_range=(0, 1),
    )
    return scatter_chart(series, axes)


def _rows_csv(result: Evaluation) -> str:
    records = []
    for number, row in enumerate(result.rows, 1):
        change = row.difference
        records.append(
            {
                "row": number,
                "label": row.label,
                "prompt": row.prompt,
                "model": row.model,
                "strategy": row.strategy,
                "n": row.n,
                "score": row.score,
                "low": row.ci[0],
                "high": row.ci[1],
                "gain": change and change.gain,
                "gain_low": change and change.ci[0],
                "gain_high": change and change.ci[1],
                "noise": change and change.noise,
                "seed_gap": row.seed_gap,
                "frontier": row.frontier,
                "calls": row.usage.calls,
                "input_tokens": row.usage.input_tokens,
                "output_tokens": row.usage.output_tokens,
                "cost_usd": row.usage.cost_usd,
                **vars(row.health),
            }
        )
    return to_csv(list(records[0]), (list(record.values()) for record in records))


def _outputs_csv(result: Evaluation) -> str:
    return to_csv(
        ("row", "input", "expected", "output", "score", "reasoning"),
        (
            (number, example.input, example.output, *answered)
            for number, row in enumerate(result.rows, 1)
            for example, *answered in zip(
                result.examples, row.outputs, row.scores, row.reasonings, strict=True
            )
        ),
    )


def _probe_files(result: ProbeResult) -> Iterator[tuple[str, str]]:
    for number, row in enumerate(result.rows, 1):
        answers = charted_answers(row, _MOST_BARS)
        columns = {row.method: row, "unshaped": row.unshaped, "sampled": row.sampled}
        bars = {
            name: [column.probabilities[answer] for answer in answers]
            for name, column in columns.items()
            if column
        }
        axes = Axes(title=clip(f"{row.model}: {row.prompt}", 160), x="Answer", y="Probability")
        yield f"probe-{number}.svg", bar_chart([clip(a, 20) for a in answers], bars, axes)
