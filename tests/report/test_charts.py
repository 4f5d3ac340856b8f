import math
from xml.etree import ElementTree

import pytest

from ape.report.charts import Axes, Series, bar_chart, line_chart

AXES = Axes(title="word " * 500, x="x", y="y " * 500, height=340)


@pytest.mark.parametrize("muted", [False, True])
def test_many_series_with_long_names_leave_room_for_the_plot(muted):
    series = [Series(f"{n} <&>\x00" * 50, [(1, n), (2, -math.inf)], muted=muted) for n in range(80)]
    svg = ElementTree.fromstring(line_chart(series, AXES))
    assert len(svg.findall(".//{*}circle")) == 80
    assert float(svg.find(".//{*}g[@class='plot']/{*}rect").get("height")) > 100


def test_a_chart_is_repeatable_and_holds_no_script():
    def draw():
        return bar_chart(["name " * 99] * 3, {"a": [1, None, 2], "b": [0, 1, 2]}, AXES)

    assert draw() == draw()
    assert not ElementTree.fromstring(draw()).findall(".//{*}script")
