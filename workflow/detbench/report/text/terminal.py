"""The closing summary: the verdict, the table, and as much of the rest as fits on one screen."""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from detbench.report.findings import Findings
from detbench.report.load_section import load_section
from detbench.report.text.layout import paragraph
from detbench.report.text.run_table import run_table, shown_runs
from detbench.report.text.table import one_line_table
from detbench.results.glossary import requirement_name
from detbench.results.keys import shared
from detbench.results.store import ResultTables
from detbench.results.wording import counted, listed
from detbench.verdict.advice import Advice
from detbench.verdict.row_words import Status, figure_of, in_brief, status

# A dataset has a screen's lines for its first few runs, and one more for each further run.
SCREEN, RUNS_ON_A_SCREEN, LINES_FOR_WARNINGS = 30, 3, 3


def _height(*texts: str) -> int:
    return sum(text.count("\n") for text in texts)


def _requirement_lines(advice: Advice, is_tight: bool) -> Iterator[str]:
    """Checks that had nothing to check share a line. Where room is tight, so do the requirements that pass."""
    joined: dict[Status, list[str]] = {"pass": [], "not checked": []}
    width = max((len(status(row)) for row in advice.rows), default=0)
    for row in advice.rows:
        own, name = status(row), requirement_name(row.requirement)
        if (own == "pass" and is_tight) or (own == "not checked" and row.requirement != "leak"):
            joined[own].append(name)
        else:
            yield paragraph(in_brief(row), f"  {own:{width}}  ")
    for own, names in joined.items():
        why = "" if own == "pass" else ": too little to go by"
        yield paragraph(", ".join(names) + why, f"  {own:{width}}  ") if names else ""


def _answer(name: str, findings: Findings, is_tight: bool) -> str:
    settings = shared([run.key for run in findings.runs])
    settings = {axis.replace("_", " "): value for axis, value in settings.items() if axis != "hardware"}
    common = f" With {', '.join(map(' '.join, settings.items()))}." if settings else ""
    parts = [paragraph(findings.facts.describe(name) + common)]
    parts += (
        ["Only baselines were run, so there is nothing to ship.\n"] if findings.runs and not findings.advice else []
    )
    for advice in findings.advice:
        parts.append(paragraph(f"Verdict{f' on {advice.hardware}' if advice.hardware else ''}: {advice.verdict}"))
        parts += _requirement_lines(advice, is_tight)
    return "".join(parts)


def _asked_for(results: ResultTables, name: str, findings: Findings) -> str:
    """What only a config that asks for it has, and so always gets."""
    parts = [paragraph(text, "- ") for text in (*findings.fold_sentences(), *findings.production_sentences())]
    if load := load_section(results, name):
        answers = map(paragraph, load.on_cameras + load.on_throughput)
        parts += ["\n", *answers, one_line_table(load.headers, load.rows), paragraph(load.legend)]
        parts += [paragraph(note, "! ") for note in load.notes]
    return "".join(parts)


def _fitting(texts: list[str], room: int) -> list[str]:
    return [text for text, end in zip(texts, accumulate(map(_height, texts)), strict=True) if end <= room]


def _within(room: int, warnings: list[str], losers: list[str], extras: list[str]) -> str:
    """Warnings have the first claim, and the first always shows. Only `extras` are left out without a word."""
    if (spare := room - _height(*warnings, *losers)) >= 0:
        return "".join([*losers, *_fitting(extras, spare), *warnings])
    warned = _fitting(warnings, room - 1) or warnings[:1]
    lost = _fitting(losers, room - 1 - _height(*warned))
    rest = [counted(len(warnings) - len(warned), "more warning")] if warned != warnings else []
    rest += [f"{counted(len(losers) - len(lost), 'more line')} on why other runs lost"] if lost != losers else []
    more = paragraph(f"The report has {listed(rest)}.", "- " if warned == warnings else "! ") if rest else ""
    return "".join([*lost, *warned, more])


def _dataset(results: ResultTables, name: str) -> str:
    findings = Findings(results, name)
    table, models = f"\n{run_table(findings)}", sum(run.kind == "model" for run in shown_runs(findings))
    room = SCREEN + max(0, models - RUNS_ON_A_SCREEN) - _height(table) - 1  # the report's line
    if _height(answer := _answer(name, findings, is_tight=False)) > room - LINES_FOR_WARNINGS:
        answer = _answer(name, findings, is_tight=True)
    said = {(advice.run.key, row.note) for advice in findings.advice for row in advice.rows if not figure_of(row)}
    warnings = [own.text for own in findings.warnings() if own.is_urgent and not (own.of and said >= set(own.of))]
    on = {advice.hardware: f"On {advice.hardware}: " if len(findings.advice) > 1 else "" for advice in findings.advice}
    losers = [on[own.hardware] + line for own in findings.advice for line in own.losers]
    extras = [*findings.weakest_sentences(), *findings.leakage_sentences(), *findings.stage_sentences()]
    rest = _within(
        room - _height(answer),
        [*(paragraph(text, "! ") for text in warnings), *(paragraph(text, "- ") for text in findings.reused_timings())],
        [paragraph(text, "- ") for text in losers],
        [paragraph(text, "- ") for text in extras],
    )
    return answer + table + _asked_for(results, name, findings) + rest


def summarise(results: ResultTables, page: Path) -> str:
    return "\n".join(_dataset(results, name) for name in results.about.datasets) + f"Report: {page.absolute()}\n"
