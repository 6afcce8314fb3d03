"""Charts, built with pyecharts."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pyecharts import options
from pyecharts.charts import Bar, HeatMap, Line, Scatter

from vidlab import drawing
from vidlab.errors import VidlabError, legible
from vidlab.intervals import Estimate
from vidlab.scores import Scores
from vidlab.span import Span
from vidlab.storage import PathLike, atomic

COLOURS = [
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#777777",
]  # safe for colour blindness
WIDTH = 760
MOST_NAMES = 60  # on one axis
Value = float | Estimate


class Chart:
    """Any pyecharts chart, ready for a notebook. `option` is what ECharts receives."""

    def __init__(self, chart: Any, height: int = 360, **overrides: Any) -> None:
        self.option: dict[str, Any] = _plain({**chart.get_options(), **overrides})
        self.height = height

    def save(self, path: PathLike) -> None:
        """As an SVG picture."""
        with atomic(path) as scratch:
            scratch.write_text(drawing.svg(self.option, WIDTH, self.height), "utf-8")

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        try:
            return {"text/html": drawing.html(self.option, WIDTH, self.height, repr(self)), "text/plain": repr(self)}
        except VidlabError as error:
            return {"text/plain": f"{self!r}: {error}"}

    def __repr__(self) -> str:
        return f"Chart({(self.option.get('title') or [{}])[0].get('text', '')!r})"


def _plain(value: Any) -> Any:
    """Plain JSON. pyecharts would turn NumPy numbers into null."""
    if hasattr(value, "opts"):
        return _plain(value.opts)
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items() if item is not None}
    if isinstance(value, str):
        return re.sub(r"[\0-\x08\x0b-\x1f]", " ", legible(value))  # which SVG cannot hold
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, Sequence):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _finish(chart: Any, title: str, note: str, x: dict, y: dict, height: int, legend: bool, **more: Any) -> Chart:
    """The look that all charts share."""
    top = 40 + 18 * bool(note) + 26 * legend + 22 * bool(y.get("name"))
    return Chart(
        chart,
        height + top,
        title=[
            {"text": title, "left": 4, "top": 2, "textStyle": {"fontSize": 15}},
            {"text": note, "left": 4, "top": 24, "textStyle": {"fontSize": 12, "fontWeight": 400, "color": "#666"}},
        ],
        legend={"show": legend, "type": "scroll", "left": 4, "top": 30 + 18 * bool(note)},
        tooltip={"renderMode": "richText", "confine": True},  # never HTML, so labels stay text
        grid={
            "left": 24,
            "right": 60,
            "top": top,
            "bottom": 30 if x.get("name") else 10,
            "containLabel": True,
        },
        xAxis={"nameLocation": "middle", "nameGap": 26, **x},
        yAxis={"nameTextStyle": {"align": "left"}, **y},
        color=COLOURS,
        backgroundColor="white",
        animation=False,
        **more,
    )


def _categories(names: Sequence[object], **more: Any) -> dict[str, Any]:
    label = {"interval": 0, "width": 340, "overflow": "truncate"} | more.pop("axisLabel", {})
    return {"type": "category", "data": list(map(str, names)), "axisLabel": label, **more}


def _rules(pairs: list[tuple[list, list]], colour: str = "#222", width: float = 1.5) -> dict[str, Any]:
    """Straight lines between pairs of points: error bars, mostly."""
    style = {"type": "solid", "color": colour, "width": width}
    data = [[{"coord": start}, {"coord": end}] for start, end in pairs]
    return {
        "symbol": "none",
        "silent": True,
        "precision": 6,
        "label": {"show": False},
        "lineStyle": style,
        "data": data,
    }


def bars(values: Mapping[Any, Value], title: str, axis: str = "", note: str = "", most: float | None = None) -> Chart:
    """A horizontal bar for each value. Estimates get their interval, on an axis from 0 to 1."""
    whiskers = [([v.low, row], [v.high, row]) for row, v in enumerate(values.values()) if isinstance(v, Estimate)]
    numbers = [float(value) for value in values.values()]
    data = [
        {"value": number, "label": {"formatter": f"{number:,.0f}" if number >= 100 else f"{number:.3g}"}}
        for number in numbers
    ]
    label = {"show": not whiskers, "position": "right"}
    chart = Bar().add_xaxis(list(values)).add_yaxis(axis, data, label_opts=label, markline_opts=_rules(whiskers))
    chart.options["series"][0]["itemStyle"] = {"color": COLOURS[4]}  # light, so that an interval shows on it
    x = {"type": "value", "name": axis, "min": 0, "max": 1 if whiskers else most}
    return _finish(chart, title, note, x, _categories(list(values), inverse=True), 60 + 30 * len(values), False)


def top_k(scores: Scores, k: int = 5) -> Chart:
    """The likeliest labels of one video."""
    return bars({label: round(p, 3) for label, p in scores.top(k)}, "Likeliest labels", "probability", most=1)


def stacked(table: pd.DataFrame, title: str, axis: str = "", note: str = "") -> Chart:
    """A horizontal bar for each row, made of its columns."""
    chart = Bar().add_xaxis(list(table.index))
    for name in table:
        chart.add_yaxis(str(name), list(table[name]), stack="all", label_opts={"show": False})
    y = _categories(list(table.index), inverse=True)
    return _finish(chart, title, note, {"type": "value", "name": axis}, y, 60 + 34 * len(table), True)


def lines(
    series: Mapping[str, Mapping[Any, Value] | pd.Series],
    title: str,
    x: str,
    y: str,
    note: str = "",
    *,
    log: str = "",
    marks: Sequence[float] = (),
) -> Chart:
    """A line for each series of x to y. `log` names logarithmic axes, "x" or "xy"; `marks` are upright rules."""
    chart = Line().add_xaxis([])
    shares = False
    for number, (name, points) in enumerate(series.items()):
        whiskers = [([at, v.low], [at, v.high]) for at, v in points.items() if isinstance(v, Estimate)]
        shares |= bool(whiskers)
        rules = _rules(whiskers, COLOURS[number % len(COLOURS)])
        if number == 0 and len(marks):
            rules["data"] += [{"xAxis": at, "lineStyle": {"color": "#555", "type": "dashed"}} for at in marks]
        chart.add_yaxis(name, [], is_symbol_show=len(points) <= 40, symbol_size=7, label_opts={"show": False})
        data = [[at, float(value)] for at, value in points.items()]
        chart.options["series"][-1] |= {"data": data, "markLine": rules, "lineStyle": {"width": 2}}
    across = {"type": "log" if "x" in log else "value", "name": x}
    up = {"type": "log" if "y" in log else "value", "name": y} | ({"min": 0, "max": 1} if shares else {})
    return _finish(chart, title, note, across, up, 290, True)


def scatter(points: Mapping[str, tuple[float, Estimate]], title: str, x: str, y: str, note: str = "") -> Chart:
    """Named accuracies, with their intervals, against a cost, on a logarithmic axis if the costs are far apart."""
    chart = Scatter().add_xaxis([])
    for number, (name, (at, value)) in enumerate(points.items()):
        chart.add_yaxis(name, [], symbol_size=13, label_opts={"show": True, "position": "right", "formatter": "{a}"})
        rules = _rules([([at, value.low], [at, value.high])], COLOURS[number % len(COLOURS)])
        chart.options["series"][-1] |= {"data": [[at, value.value]], "markLine": rules}
    up = {"type": "value", "name": y, "min": 0, "max": 1}
    costs = [at for at, _ in points.values()]
    across = {"type": "log" if max(costs) > 10 * min(costs) else "value", "name": x}
    return _finish(chart, title, note, across, up, 290, False)


def heatmap(table: pd.DataFrame, title: str, note: str = "") -> Chart:
    """A table as coloured cells: a confusion matrix, say. Small ones show their numbers."""
    values, small = table.to_numpy(dtype=float), max(table.shape) <= 24
    low, high = np.nanmin(values), np.nanmax(values)
    counts = small and low == 0  # their zeros are left blank
    cells = [[column, row, value] for (row, column), value in np.ndenumerate(values) if value or not counts]
    chart = HeatMap().add_xaxis(list(table.columns))
    chart.add_yaxis("", list(table.index), cells, label_opts=options.LabelOpts(is_show=small, position="inside"))
    # Numbers along an axis can be thinned out, but a name cannot be guessed from its neighbours.
    named = not pd.api.types.is_numeric_dtype(table.index) and len(table) <= MOST_NAMES
    every = {"interval": 0 if small or named else max(table.shape) // 10} | ({} if small else {"fontSize": 10})
    if not (small or named or pd.api.types.is_numeric_dtype(table.index)):
        note = f"{note}. Only some of the {len(table)} names fit; point at a cell for its own".lstrip(". ")
    slanted = {"rotate": 25, "width": 240} if max(len(str(name)) for name in table.columns) > 6 else {}
    slanted = {"rotate": 90, "width": 140} if named and max(table.shape) > 12 else slanted
    x = _categories(list(table.columns), axisLabel=every | slanted, name="" if slanted else table.columns.name)
    y = _categories(list(table.index), axisLabel=every, inverse=True)
    scale = {
        "show": False,
        "min": low,
        "max": high,
        "inRange": {"color": ["#f3f8fc", "#56b4e9" if small else "#003a5c"]},
    }
    height = (60 + 80 * bool(slanted) + 30 * len(table)) if small else max(480, 160 + 13 * len(table) * named)
    return _finish(chart, title, note, x, y, height, False, visualMap=scale)


def timeline(rows: Mapping[str, Sequence[Span | float]], duration: float, title: str, note: str = "") -> Chart:
    """A row of spans, coloured by label, or of moments, for each name."""
    chart = Scatter().add_xaxis([])
    spans: dict[str, list[tuple[list, list]]] = {}
    moments = []
    for row, items in enumerate(rows.values()):
        moments += [[item, row] for item in items if not isinstance(item, Span)]
        for span in (item for item in items if isinstance(item, Span)):
            spans.setdefault(span.label or "span", []).append(([span.start, row], [span.end, row]))
    for number, (label, pairs) in enumerate(spans.items()):
        rules = _rules(pairs, COLOURS[number % len(COLOURS)], 18)
        chart.add_yaxis(label, [], symbol="rect", markline_opts=rules)
    chart.add_yaxis("", [], symbol="rect", symbol_size=[3, 22], label_opts={"show": False})
    chart.options["series"][-1] |= {"data": moments, "itemStyle": {"color": "#222"}, "z": 10}
    x = {"type": "value", "name": "seconds", "min": 0, "max": round(duration, 1)}
    return _finish(
        chart, title, note, x, _categories(list(rows), inverse=True), 60 + 34 * len(rows), bool(spans.keys() - {"span"})
    )
