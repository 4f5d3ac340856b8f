"""Charts as SVG text that needs no script, font or network. Drawn by pygal."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from ape.core.seeds import derive_seed
from ape.core.text import clip

_COLOURS = ("#2563eb", "#d97706", "#059669", "#9333ea", "#dc2626", "#0891b2", "#be185d", "#4d7c0f")
_MUTED = "#b6bfcc"
_LONGEST_TICK, _LONGEST_TITLE = 32, 100
_SVG = "http://www.w3.org/2000/svg"
_FONT = "system-ui, sans-serif"
_CSS = """inline:
.pygal-chart .axis .guide.line { stroke: #e4e7ec !important; stroke-dasharray: none !important }
.pygal-chart .axis.x .guide.line { stroke: none !important }
.pygal-chart .axis .line:not(.guide) { stroke: #98a2b3 !important }
"""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    tips: Sequence[str] = ()
    """What hovering over each point shows."""
    muted: bool = False
    """Grey, behind the rest, and listed once as "Others"."""


@dataclass(frozen=True, kw_only=True)
class Axes:
    title: str = ""
    x: str = ""
    y: str = ""
    y_range: tuple[float, float] | None = None
    x_ticks: Mapping[float, str] | None = None
    """Names in place of numbers along the x axis."""
    width: int = 760
    height: int = 400


def scatter_chart(series: Sequence[Series], axes: Axes) -> str:
    return _xy_chart(series, axes, joined=False)


def line_chart(series: Sequence[Series], axes: Axes) -> str:
    return _xy_chart(series, axes, joined=True)


def bar_chart(
    categories: Sequence[str], bars: Mapping[str, Sequence[float | None]], axes: Axes
) -> str:
    """One group of bars for each category, with a bar from every entry of `bars`."""
    chart = _new_chart("Bar", axes, _COLOURS, list(bars))
    chart.x_labels = labels = [_clean(category, _LONGEST_TICK) for category in categories]
    longest = max(map(len, labels), default=0)
    if 8 * longest * len(labels) > axes.width - 80:
        chart.x_label_rotation = 45
        chart.height = chart.config.height + 6 * longest
    for name, values in bars.items():
        chart.add(_clean(name), list(values))
    return _render(chart, axes)


def _xy_chart(series: Sequence[Series], axes: Axes, *, joined: bool) -> str:
    named = [one for one in series if not one.muted]
    # One broken line for all that are muted: pygal leaves legend room for every series.
    muted = [point for one in series if one.muted for point in (*_points(one), (None, None))]
    colours = [*(_COLOURS[at % len(_COLOURS)] for at in range(len(named))), _MUTED]
    names = [one.name for one in named] + ["Others"] * bool(muted)
    chart = _new_chart("XY", axes, colours, names)
    chart.stroke = joined
    if axes.x_ticks:
        chart.x_labels = [
            {"value": x, "label": _clean(text, _LONGEST_TICK)} for x, text in axes.x_ticks.items()
        ]
    for one in named:
        chart.add(_clean(one.name), _points(one), dots_size=4, stroke_style={"width": 2.5})
    if muted:
        chart.add(names[-1], muted, dots_size=2.5, allow_interruptions=True)
    return _render(chart, axes)


def _points(series: Series) -> list[dict[str, object]]:
    tips = series.tips or [series.name] * len(series.points)
    return [
        {"value": point, "label": _clean(tip)}
        for point, tip in zip(series.points, tips, strict=True)
        if all(map(math.isfinite, point))
    ]


def _new_chart(kind: str, axes: Axes, colours: Sequence[str], names: Sequence[str]) -> Any:
    import pygal
    from pygal.style import Style

    style = Style(
        background="#fff",
        plot_background="#fff",
        foreground="#475467",
        foreground_strong="#344054",
        foreground_subtle="#b6bfcc",
        font_family=_FONT,
        label_font_size=12,
        major_label_font_size=12,
        legend_font_size=13,
        title_font_size=13,
        no_data_font_size=16,
        opacity="1",
        stroke_opacity="1",
        stroke_width="inherit",
        colors=tuple(colours),
    )
    one_row = 12 * len(names) * max(map(len, names), default=0) < axes.width - 80
    return getattr(pygal, kind)(
        style=style,
        css=["file://style.css", "file://graph.css", _CSS],
        js=[],
        title=_clean(axes.title, _LONGEST_TITLE) or None,
        x_title=_clean(axes.x, _LONGEST_TITLE) or None,
        y_title=_clean(axes.y, _LONGEST_TITLE) or None,
        range=axes.y_range,
        width=axes.width,
        # pygal never returns if its texts leave the plot no room, so the chart grows with them.
        height=axes.height + (0 if one_row else 20 * len(names)),
        margin=12,
        margin_right=36,
        max_scale=6,
        show_legend=len(names) > 1,
        legend_at_bottom_columns=len(names) if one_row else 1,
        legend_at_bottom=True,
        truncate_label=-1,
        value_formatter=_format_number,
        x_value_formatter=_format_number,
    )


def _render(chart: Any, axes: Axes) -> str:
    """The SVG without pygal's script, and without the date and random id that vary by run."""
    chart.uuid = derive_seed(repr(axes), *chart.config.style.colors)
    ElementTree.register_namespace("", _SVG)
    svg = ElementTree.fromstring(chart.render())
    for parent in svg.iter():
        parent[:] = [child for child in parent if child.tag != f"{{{_SVG}}}script"]
    for title in svg.findall("{*}title"):
        title.text = _clean(axes.title or " by ".join(filter(None, (axes.y, axes.x))))
    for tip in svg.findall(".//{*}desc[@class='label']"):
        tip.tag = f"{{{_SVG}}}title"  # Which a browser shows on hover by itself.
    for layer in svg.findall(".//{*}g[@class='series serie-0 color-0']/.."):
        drawn = [group for group in layer if "series" in group.get("class", "")]
        layer[:] = [group for group in layer if group not in drawn] + drawn[::-1]  # First on top.
    return ElementTree.tostring(svg, encoding="unicode")


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _clean(text: str, limit: int = 300) -> str:
    return _NOT_XML.sub("\ufffd", clip(" ".join(text.split()), limit))
