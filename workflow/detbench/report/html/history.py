"""`detbench history` as one page, with a chart of mAP and one of latency for each dataset."""

from html import escape
from typing import Any

import jinja2
from plotly.colors import qualitative
from plotly.offline import get_plotlyjs

from detbench.report.html.page import TEMPLATES
from detbench.report.text.history import HEADERS, LEGEND, events, rows
from detbench.verdict.history import Entry, RunHistory

TITLE = "<title>detbench history</title>"
REGRESSION = {"symbol": "x-thin", "size": 14, "line": {"color": "#b00020", "width": 3}}


def _dates(entries: list[Entry]) -> list[str]:
    return [f"{entry.date:%Y-%m-%d %H:%M:%S}" for entry in entries]


def _chart(runs: list[RunHistory], is_latency: bool) -> dict[str, Any]:
    def values(entries: list[Entry]) -> list[float | None]:
        return [entry.total_ms if is_latency else entry.map and 100 * entry.map for entry in entries]

    # Plotly reads tags in a name.
    traces: list[dict[str, Any]] = [
        {"name": escape(run.name, False), "x": _dates(run.entries), "y": values(run.entries), "mode": "lines+markers"}
        for run in runs
    ]
    every = [entry for run in runs for entry in run.entries]
    worse = [entry for entry in every if any((item.kind == "latency") == is_latency for item in entry.regressions)]
    traces.append(
        {"name": "regression", "x": _dates(worse), "y": values(worse), "mode": "markers", "marker": REGRESSION}
    )
    changed = [entry for entry in every if (entry.machine_changed if is_latency else entry.test_set_changed)]
    label = {"text": "machine changed" if is_latency else "test set changed", "textposition": "middle"}
    lines = [
        {
            "type": "line",
            "x0": date,
            "x1": date,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "line": {"dash": "dot"},
            "label": label,
        }
        for date in sorted(set(_dates(changed)))
    ]
    axis = {
        "title": {"text": "latency, ms" if is_latency else "mAP"},
        "rangemode": "tozero" if is_latency else "normal",
    }
    layout = {"yaxis": axis, "shapes": lines, "showlegend": True, "colorway": qualitative.Safe, "height": 320}
    return {"data": traces, "layout": layout | {"margin": {"t": 20, "b": 50}}}


def history_page(runs: list[RunHistory]) -> str:
    datasets = []
    for name in dict.fromkeys(run.dataset for run in runs):
        own = [run for run in runs if run.dataset == name]
        is_timed = any(entry.total_ms for run in own for entry in run.entries)
        charts = [_chart(own, is_latency) for is_latency in ((False, True) if is_timed else (False,))]
        datasets.append((name, charts, [(run.name, rows(run), list(events(run))) for run in own]))
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True)
    return environment.get_template("history.html").render(
        datasets=datasets, headers=HEADERS, legend=LEGEND, plotly=get_plotlyjs()
    )
