"""The first screen and the table, for one dataset."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from detbench.report.findings import Findings
from detbench.report.html.shapes import Answer, Mark, Requirement, RunLine, Sentence, Summary
from detbench.results.glossary import (
    BASELINES,
    outcome,
    requirement_name,
    run_name,
    subgroup_in_words,
    weakest_subgroup,
)
from detbench.results.keys import varying
from detbench.results.rows import Run, VerdictRow
from detbench.results.store import ResultTables
from detbench.verdict.advice import BUILT_IN, Advice
from detbench.verdict.row_words import in_a_line, in_brief, limit_of, status_of, value_of

CHECKS = Requirement("built-in checks", "")
VARIANT = ("format", "hardware")


def _requirement(row: VerdictRow) -> Requirement:
    return Requirement(requirement_name(row.requirement), limit_of(row) or "")


def _answer(advice: Advice, place: int) -> Answer:
    stated = [Mark(status_of(row, advice.run), in_brief(row), in_a_line(row)) for row in advice.rows]
    return Answer(advice.hardware, place, advice.headline, advice.reason, advice.verdict, stated, advice.losers)


def _cells(run: Run, rows: list[VerdictRow], stated: list[str]) -> Iterator[list[Mark]]:
    """Each built-in check that is no plain pass has a mark of its own. A run with no mAP has none at all."""
    by_name = {row.requirement: row for row in rows if run.map is not None}
    for row in map(by_name.get, stated):
        yield [Mark(status_of(row, run), value_of(row) or row.subject or "", in_a_line(row))] if row else []
    checks = [
        Mark(status_of(row, run), requirement_name(name), in_a_line(row))
        for name, row in by_name.items()
        if name in BUILT_IN
    ]
    lacking = [mark for mark in checks if mark.status != "pass"]
    yield lacking or ([Mark("pass", "all", "\n".join(mark.note for mark in checks))] if checks else [])


def _sentences(findings: Findings) -> Iterator[Sentence]:
    for front in findings.fronts():
        place = f"On {front.hardware}: " if len(findings.speeds) > 1 else ""
        for number, text in enumerate(front.sentences):
            yield Sentence("front", text if number else place + text, front.hardware)
    for hardware, text in zip(findings.speeds, findings.hidden_by_inference_time(), strict=True):
        yield Sentence("stages", text, hardware)
    by_view = {
        "table": findings.when_timed(),
        "folds": findings.fold_sentences(),
        "production": findings.production_sentences(),
        "scenes": filter(None, [findings.facts.scenes]),
        "leakage": [*findings.audit_sentences(), *findings.leakage_sentences()],
    }
    yield from (Sentence(view, text) for view, texts in by_view.items() for text in texts)


def _slim(run: Run) -> Run:
    """Without the long columns that the page gives once, or not at all."""
    return replace(run, warnings=[], protocol=None, versions=None, source_sha256=None, dataset_sha256=None)


def summary(results: ResultTables, name: str, findings: Findings) -> Summary:
    runs, verdicts = findings.runs, results.verdicts
    rows = (row for run in runs for row in verdicts.get(run.key, ()) if row.requirement not in BUILT_IN)
    stated = {row.requirement: _requirement(row) for row in rows}
    on_front = {run.key for front in findings.fronts() for run in front.runs}
    paired = {run.key for speeds in findings.speeds.values() if speeds.is_head_to_head for run in speeds.runs}
    axes, places = varying([run.key for run in runs]), {run.key: place for place, run in enumerate(runs)}
    warnings, baselines = findings.warnings(), {run.key.model for run in runs if run.kind == "baseline"}

    def line(run: Run) -> RunLine:
        weakest = weakest_subgroup(results.subgroups.get(run.key, ()))
        return RunLine(
            id=run.key.id,
            name=findings.name(run),
            series=run_name(run, (axis for axis in axes if axis != "image_size")),
            family=run_name(run, (axis for axis in axes if axis not in VARIANT)),
            variant=" ".join(run.key.words(axis for axis in axes if axis in VARIANT)),
            argument=shlex.quote(run.key.id),
            outcome=outcome(run),
            on_front=run.key in on_front,
            is_paired=run.key in paired,
            weakest=subgroup_in_words(weakest.attribute, weakest.value) if weakest else None,
            weakest_map=weakest.map if weakest else None,
            row=_slim(run),
            cells=list(_cells(run, verdicts.get(run.key, []), list(stated))),
        )

    return Summary(
        name=name,
        description=findings.facts.describe(name),
        images=findings.facts.images,
        sha256=findings.facts.sha256 or "",
        most_p95_ms=results.about.requirements.p95_ms,
        least_map=results.about.requirements.map,
        answers=[_answer(own, places[own.run.key]) for own in findings.advice],
        requirements=[*stated.values(), CHECKS],
        runs=list(map(line, runs)),
        baselines=[f"The {title} {method}." for key, (title, method) in BASELINES.items() if key in baselines],
        urgent=[warning.text for warning in warnings if warning.is_urgent],
        remarks=[warning.text for warning in warnings if not warning.is_urgent],
        sentences=list(_sentences(findings)),
    )
