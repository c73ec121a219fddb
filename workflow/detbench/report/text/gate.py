"""The answers of `detbench check`, as Markdown for a pull request."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from detbench.base.errors import examples
from detbench.report.text.markdown import bullets, plain, table, verdict_lines
from detbench.results.glossary import FIGURES, in_subgroup, meanings, outcome, requirement_name
from detbench.results.keys import varying
from detbench.results.rows import Run, VerdictRow
from detbench.results.store import ResultTables
from detbench.results.wording import expected_map, millis, points, points_with_interval, rate_with_interval
from detbench.verdict.advice import advice_on, hard_for_every_model
from detbench.verdict.bounds import SEVERITY, STATISTICAL
from detbench.verdict.checks.trust import UNFINISHED
from detbench.verdict.gate.at_thresholds import ALL_CLASSES, PointComparison
from detbench.verdict.gate.gates import RegressionGate, RequirementsGate
from detbench.verdict.gate.pairing import Pairing
from detbench.verdict.gate.regression import Comparison
from detbench.verdict.row_words import in_a_line, requirement_in_words, status

Compared = TypeVar("Compared", Comparison, PointComparison)
MOST_ROWS = 60  # a comment on a pull request holds 65,536 characters
MOST_IN_THE_OPEN, OVERALL = 5, ("map", "latency")
POINT_HEADERS = [
    "class",
    "candidate's threshold",
    "precision",
    "recall",
    "false positives per image",
    "change of F1",
    "verdict",
]
TITLES = {"class": "AP of ", "class_recall": "AR of "}
THRESHOLDS = {"own": "its own", "deployed": "the deployed"}
FAULTS = {"blind": "goes blind to", "floods": "floods with", "lower_f1": "has a lower F1 on"}
DOUBTS = {"far_short": "measured far short", "disturbed": "disturbed", "not_measured": "not measured"}


def _heading(finding: str, gate: RequirementsGate | RegressionGate) -> list[str]:
    admitted = ", which --allow-unsure admits" if gate.passes and gate.verdict == "unsure" else ""
    return [f"## {gate.verdict.capitalize()}{admitted}: {plain(finding)}", ""]


def _folded(summary: str, lines: list[str]) -> list[str]:
    return [f"<details><summary>{summary}</summary>", "", *lines, "</details>", ""]


def _marked(row: VerdictRow) -> str:
    doubt = f" ({DOUBTS[row.doubt]})" if row.doubt in DOUBTS else ""
    return f"{requirement_name(row.requirement)}: {status(row)}{doubt}"


def _run_cells(run: Run, axes: list[str], rows: list[VerdictRow]) -> list[object]:
    marked = run.warning("skipped") or "; ".join(_marked(row) for row in rows if status(row) != "pass")
    return [run.key.name(axes), outcome(run), points(run.map), expected_map(run), millis(run.judged_p95_ms), marked]


def _outcome(gate: RequirementsGate, runs: list[Run]) -> str:
    """The gate's verdict is that of its worst dataset, which must not be said of the others."""
    models = [run for run in runs if run.verdict]
    datasets = list(dict.fromkeys(run.key.dataset for run in models))
    if gate.verdict == "pass":
        chosen = [run for run in models if run.recommended]
        is_whole = {run.key.dataset for run in chosen} == set(datasets)
        names = list(dict.fromkeys(run.key.model for run in chosen))
        return f"ship {examples(names, 3)}" if is_whole else "a run meets the requirements"
    scored = [run for run in models if run.map is not None]
    better = {run.key.dataset for run in scored if SEVERITY[run.verdict or "fail"] < SEVERITY[gate.verdict]}
    lacking = [name for name in datasets if name not in better]
    where = f" on {examples(lacking, 3)}" if len(datasets) > 1 else ""
    if not any(run.key.dataset in lacking for run in scored):
        return f"no run was scored{where}"
    return f"no run {'meets' if gate.verdict == 'fail' else 'is shown to meet'} the requirements{where}"


def requirements_markdown(gate: RequirementsGate, results: ResultTables) -> str:
    lines, details = list[str](), list[str]()
    headers = ["run", "verdict", *(FIGURES[key] for key in ("map", "map_corrected", "judged_p95_ms")), "not passed"]
    for name in results.about.datasets:
        if runs := [run for run in results.runs if run.key.dataset == name and run.verdict]:
            runs.sort(key=lambda run: (not run.recommended, run.status == "skipped", SEVERITY[run.verdict or "fail"]))
            axes, title = varying([run.key for run in runs]), [f"### {plain(name)}", ""]
            title, advice = title if len(results.about.datasets) > 1 else [], advice_on(results, name)
            lines += [*title, *(line for own in advice for line in verdict_lines(own, own.lines, len(advice) > 1))]
            details += [
                *title,
                *table(headers, (_run_cells(run, axes, results.verdicts[run.key]) for run in runs[:MOST_ROWS])),
            ]
            details += [f"`--json` lists {len(runs) - MOST_ROWS} more runs.", ""] if len(runs) > MOST_ROWS else []
            details += [" ".join([*meanings(["map_corrected"]), "Times are in ms."]), ""]
            if said := [*(line for own in advice for line in own.losers), *hard_for_every_model(results, name)]:
                details += bullets(said)
    return "\n".join([*_heading(_outcome(gate, results.runs), gate), *lines, *_folded("Every run", details)])


def title_of(item: Comparison) -> str:
    return f"mAP {in_subgroup(item.name)}" if item.kind == "subgroup" else TITLES.get(item.kind, "") + item.name


def _verdict(item: Comparison | PointComparison) -> str:
    return (
        f"{item.verdict}, as measured" if item.decided_by == "measured" and item.verdict != "unsure" else item.verdict
    )


def _change(item: Comparison | PointComparison) -> str:
    return points_with_interval(item.change, item.low, item.high, "+") + (", no interval" if item.low is None else "")


def _comparison_cells(item: Comparison, apart: str) -> list[object]:
    """`apart` is said of a latency that has no interval."""
    if item.kind != "latency":
        return [title_of(item), points(item.candidate), points(item.against), _change(item), _verdict(item)]
    change = f"{item.change - 1:+.1%}, {apart}" if item.change else apart
    if item.change and item.low and item.high:
        change = f"{item.change - 1:+.1%} ({item.low - 1:+.1%} to {item.high - 1:+.1%})"
    return ["latency, ms", millis(item.candidate), millis(item.against), change, _verdict(item)]


def _point_cells(item: PointComparison) -> list[object]:
    new, old = item.candidate, item.against
    shares = (
        ["none" if share is None else f"{share:.0%}" for share in pair]
        for pair in ((new.precision, old.precision), (new.recall, old.recall))
    )
    wrong = [rate_with_interval(point.false_positives_per_image) for point in (new, old)]
    threshold = THRESHOLDS[item.thresholds] + ("" if new.threshold is None else f", {new.threshold:.3g}")
    change = "" if new.f1 is None else _change(item)
    return [item.name, threshold, *map(" against ".join, (*shares, wrong)), change, _verdict(item)]


def _faults(gate: RegressionGate) -> Iterator[str]:
    if worse := [title_of(item) for item in gate.comparisons if item.verdict == "fail"]:
        yield f"It is worse on {examples(worse)}."
    for thresholds, whose in THRESHOLDS.items():
        failed = [item for item in gate.operating_points if item.thresholds == thresholds and item.fault]
        names = {text: [item.name for item in failed if item.fault == fault] for fault, text in FAULTS.items()}
        if found := [
            f"{text} {examples([name for name in own if name != ALL_CLASSES] or own)}"
            for text, own in names.items()
            if own
        ]:
            yield f"At {whose} thresholds, it {' and '.join(found)}."
    if lacking := [requirement_in_words(row) for row in gate.checks if row.verdict == "fail"]:
        yield f"It fails on {examples(lacking, 10)}."


def _next_step(gate: RegressionGate) -> Iterator[str]:
    failed = [item for item in gate.operating_points if item.fault]
    others = [*(row.verdict for row in gate.checks), *(item.verdict for item in gate.comparisons)]
    if failed and all(item.thresholds == "deployed" for item in failed) and "fail" not in others:
        yield "If you deploy its own thresholds with it, as `detbench ship` writes them, give --new-thresholds."


def _doubts(gate: RegressionGate) -> Iterator[str]:
    unsure = [item for item in gate.comparisons if item.verdict == "unsure"]
    if unproven := sum(item.decided_by == "measured" for item in unsure):
        yield f"A loss beyond the margin is not ruled out in {unproven} of {len(gate.comparisons)} comparisons."
    for item in (item for item in unsure if item.decided_by == "nothing"):
        is_timed = item.candidate and item.against
        cause = "a timing was disturbed: run again with --retime" if is_timed else "one of the two was not timed"
        if machine := gate.pairing and gate.pairing.other_machine:
            fix = "" if gate.passes else " Set `requirements.p95_ms`, which then stands in, or time both in one run."
            yield f"Latency was not compared, as the machines differ: {machine}.{fix}"
        else:
            yield f"Latency was not compared, as {cause}."
    if rows := [row for row in gate.checks if row.verdict == "unsure"]:
        may_admit = not gate.passes and all(row.doubt in STATISTICAL for row in rows)
        names = examples(list(map(requirement_in_words, rows)), 10)
        yield f"It is unsure on {names}{', which --allow-unsure would admit' if may_admit else ''}."


def _finding(gate: RegressionGate) -> str:
    new, old = gate.names
    if any(item.verdict == "fail" for item in gate.comparisons) or any(item.fault for item in gate.operating_points):
        return f"{new} is worse than {old}"
    if not gate.passes:
        return f"{new} {'must not' if gate.verdict == 'fail' else 'is not shown fit to'} replace {old}"
    is_proven = all(item.decided_by != "measured" for item in gate.comparisons)
    return f"{new} is {'no' if is_proven else 'not clearly'} worse than {old}"


def _reasons(gate: RegressionGate) -> list[str]:
    if UNFINISHED in gate.checks:
        return ["The benchmark was interrupted, so no run passes. Run the same command again."]
    return [*_faults(gate), *_next_step(gate)] if gate.verdict == "fail" else list(_doubts(gate))


def _what_was_paired(pairing: Pairing) -> Iterator[str]:
    yield f"Accuracy is paired on the {pairing.images:,} images and {pairing.labels:,} labels that both scored."
    if pairing.images < max(pairing.candidate_images, pairing.against_images):
        relabelled = f", and {pairing.relabelled:,} were labelled otherwise" if pairing.relabelled else ""
        then, now = pairing.against_images, pairing.candidate_images
        yield f"The test set had {then:,} images and now has {now:,}{relabelled}."
    if pairing.new_classes:
        yield f"These classes are new, and so not compared: {examples(pairing.new_classes)}."


def _loss_first(item: Comparison | PointComparison) -> float:
    return item.change or 0.0


def _worst_first(items: Sequence[Compared], is_overall: Callable[[Compared], bool]) -> list[Compared]:
    return sorted(items, key=lambda item: (not is_overall(item), item.verdict != "fail", _loss_first(item)))


def _method(gate: RegressionGate) -> str:
    method = (
        f"The margin is {100 * gate.margins.map:.3g} in points, and {100 * gate.margins.latency:g}% in latency. "
        "The intervals are paired. Where one cannot decide, the measured figure does. AR is average recall."
    )
    if gate.classes_left_out:
        method += f" These classes have too few labels for an interval: {examples(gate.classes_left_out)}."
    return method


def regression_markdown(gate: RegressionGate) -> str:
    """The decision, its reasons, mAP, latency and the first failures stand in the open."""
    said = [*_reasons(gate), *gate.unjudged, *(_what_was_paired(gate.pairing) if gate.pairing else ())]
    lines = [*_heading(_finding(gate), gate), *([plain(" ".join(said)), ""] if said else [])]
    passed = [row for row in gate.checks if status(row) == "pass"]
    if others := [row for row in gate.checks if row not in passed]:
        lines += bullets(map(in_a_line, others[:MOST_IN_THE_OPEN]))
    details = bullets(map(in_a_line, rest)) if (rest := [*others[MOST_IN_THE_OPEN:], *passed]) else []
    if gate.comparisons:
        headers, apart = ["", *map(plain, gate.names), "change (interval)", "verdict"], "not timed head to head"
        if gate.pairing:
            apart = "on another machine" if gate.pairing.other_machine else "timed in another run"
        items = _worst_first(gate.comparisons, lambda item: item.kind in OVERALL)
        rows = [_comparison_cells(item, apart) for item in items]
        shown = min(MOST_IN_THE_OPEN, sum(item.kind in OVERALL or item.verdict == "fail" for item in items))
        lines += table(headers, rows[:shown])
        details += table(headers, rows[shown : shown + MOST_ROWS]) if rows[shown:] else []
        if at_thresholds := _worst_first(gate.operating_points, lambda item: item.name == ALL_CLASSES):
            details += table(POINT_HEADERS, map(_point_cells, at_thresholds[:MOST_ROWS]))
        details += [plain(_method(gate)), ""]
    return "\n".join([*lines, *(_folded("Classes, subgroups, thresholds and checks", details) if details else [])])
