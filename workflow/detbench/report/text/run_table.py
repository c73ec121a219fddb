"""The terminal's table of runs, with its legend."""

from collections import Counter
from collections.abc import Callable

from detbench.report.findings import Findings
from detbench.report.text.layout import paragraph
from detbench.report.text.table import left_out, one_line_table
from detbench.results.glossary import FIGURES, meanings, outcome
from detbench.results.rows import Run
from detbench.results.wording import BESIDE_MAP, counted, expected_map, millis, points

MOST_ROWS = 30
_CELLS: dict[str, Callable[[Run], str]] = {
    "map": lambda run: points(run.map),
    "map_corrected": expected_map,
    "box_map": lambda run: points(run.box_map),
    "probiou_map": lambda run: points(run.probiou_map),
    "baseline_margin": lambda run: points(run.baseline_margin, "+"),
    "total_ms": lambda run: millis(run.total_ms),
    "judged_p95_ms": lambda run: millis(run.judged_p95_ms),
    "head_to_head_ms": lambda run: millis(run.head_to_head_ms),
}


def shown_runs(findings: Findings) -> list[Run]:
    """A warning gives the skipped runs, with their reasons."""
    every, advised = (run for run in findings.runs if run.status != "skipped"), {own.run.key for own in findings.advice}
    return [run for place, run in enumerate(every) if place < MOST_ROWS or run.key in advised]


def _names(findings: Findings, runs: list[Run]) -> list[str]:
    """A model's saved predictions have no axis to tell them from its only other run."""
    uses = Counter(map(findings.name, runs))
    return [findings.name(run) if uses[findings.name(run)] == 1 else run.key.label for run in runs]


def run_table(findings: Findings) -> str:
    if not (runs := shown_runs(findings)):
        return ""
    beside = BESIDE_MAP[findings.facts.task]
    keys = [key for key in _CELLS if (key in beside or key not in BESIDE_MAP["obb"]) and any(map(_CELLS[key], runs))]
    rows = [
        [name, str(run.rank or ""), *(_CELLS[key](run) for key in keys), outcome(run)]
        for name, run in zip(_names(findings, runs), runs, strict=True)
    ]
    # One figure of speed to compare by always stays.
    spare = [*(["total_ms"] if "head_to_head_ms" in keys else []), *reversed(beside), "baseline_margin"]
    headers = ["run", "rank", *(FIGURES[key] for key in keys), "verdict"]
    optional = ["rank", *(FIGURES[key] for key in spare)]
    table, gone = one_line_table(headers, rows, optional=optional), left_out(headers, rows, optional)
    legend = meanings(key for key in keys if FIGURES[key] not in gone)
    legend += ["Times are in ms."] if "total_ms" in keys else []
    if more := sum(run.status != "skipped" for run in findings.runs) - len(runs):
        legend.append(f"The report has {counted(more, 'more run')}.")
    return table + (paragraph(" ".join(legend)) if legend else "")
