"""The two questions of `detbench check`, each with its answer as JSON and as Markdown for a pull request."""

from collections import Counter

from detbench.base.errors import UserError, examples
from detbench.base.records import Record
from detbench.report.advice import advice_on, in_a_line
from detbench.report.judging.bounds import SEVERITY, worst
from detbench.report.judging.regression import Comparison, Margins, comparisons
from detbench.report.markdown import verdict_lines
from detbench.report.markup import bullets, plain, table
from detbench.report.rows import Run, Verdict, VerdictRow
from detbench.report.store import Results
from detbench.report.wording import expected_map, millis, points, points_with_interval

MOST_ROWS = 100  # a comment on a pull request holds 65,536 characters
TITLES = {"class": "AP of ", "class_recall": "AR of ", "subgroup": "mAP where "}
# Where a candidate does not pass these, its figures cannot show that it is no worse.
PRECONDITIONS = ("measured", "leak")


class JudgedRun(Record, frozen=True):
    run_id: str
    verdict: Verdict
    recommended: bool
    requirements: list[VerdictRow]


class RequirementsGate(Record, frozen=True):
    """`advice` holds the verdict's sentences for each dataset and hardware entry."""

    verdict: Verdict
    advice: list[str]
    runs: list[JudgedRun]


class RegressionGate(Record, frozen=True):
    """`checks` are those of the candidate that bear on the answer, and `classes_left_out` had too few labels."""

    verdict: Verdict
    candidate: str
    against: str
    margins: Margins
    checks: list[VerdictRow]
    comparisons: list[Comparison]
    classes_left_out: list[str]


def _best_verdict(runs: list[Run]) -> Verdict:
    """A run that was never scored meets nothing."""
    verdicts = (run.verdict for run in runs if run.verdict and run.map is not None)
    return min(verdicts, key=SEVERITY.__getitem__, default="fail")


def requirements_gate(results: Results) -> RequirementsGate:
    """Every dataset that has models needs a run that meets the requirements, on any hardware."""
    if not (models := [run for run in results.runs if run.verdict]):
        raise UserError("the results hold baselines alone. Add a model to the config, and run it.")
    datasets = dict.fromkeys(run.key.dataset for run in models)
    return RequirementsGate(
        worst(_best_verdict([run for run in models if run.key.dataset == name]) for name in datasets),
        [advice.verdict for name in datasets for advice in advice_on(results, name)],
        [
            JudgedRun(run.key.id, run.verdict or "fail", bool(run.recommended), results.verdicts[run.key])
            for run in models
        ],
    )


def _run_cells(run: Run, rows: list[VerdictRow]) -> list[object]:
    marked = [
        f"{row.requirement}: {'waived' if row.waived else row.verdict}"
        for row in rows
        if row.verdict != "pass" or row.waived
    ]
    verdict = "pass, recommended" if run.recommended else run.verdict
    return [run.key.label, verdict, points(run.map), expected_map(run), millis(run.total_p95_ms), "; ".join(marked)]


def requirements_markdown(gate: RequirementsGate, results: Results) -> str:
    lines = [f"## Requirements: {gate.verdict}", ""]
    headers = ["run", "verdict", "mAP on these images", "expect on many more (95%)", "p95 ms", "held back by"]
    for name in results.about.datasets:
        if runs := [run for run in results.runs if run.key.dataset == name and run.verdict]:
            runs.sort(key=lambda run: (not run.recommended, SEVERITY[run.verdict or "fail"]))
            lines += [f"### {plain(name)}", "", *verdict_lines(results, name)]
            lines += table(headers, (_run_cells(run, results.verdicts[run.key]) for run in runs[:MOST_ROWS]))
            lines += [f"`--json` lists {len(runs) - MOST_ROWS} more runs.", ""] * (len(runs) > MOST_ROWS)
    return "\n".join(lines)


def _check_comparable(candidate: Run, against: Run) -> None:
    if candidate.key == against.key:
        raise UserError(f"--candidate and --against are both {candidate.key.id}. Give two runs.")
    if candidate.key.dataset != against.key.dataset:
        raise UserError(f"{candidate.key.id} and {against.key.id} were scored on different datasets. Give two of one.")
    if against.map is None:
        raise UserError(f"{against.key.id} has no mAP to compare with: {against.note}")
    if candidate.map is None and candidate.status != "failed":
        raise UserError(f"{candidate.key.id} has no mAP to compare: {candidate.note}")


def regression_gate(results: Results, candidate: Run, against: Run, margins: Margins) -> RegressionGate:
    _check_comparable(candidate, against)
    own = (row for row in results.verdicts.get(candidate.key, ()) if row.requirement in PRECONDITIONS)
    checks = [row for row in own if row.verdict != "pass" or row.waived or candidate.warning("unknown_training")]
    compared = [] if candidate.map is None else comparisons(results, candidate, against, margins)
    classes = {item.name for item in compared if item.kind == "class"}
    left_out = [
        row.class_name
        for row in results.per_class.get(candidate.key, ())
        if row.boxes and row.class_name not in classes
    ]
    verdict = worst([*(row.verdict for row in checks), *(item.verdict for item in compared)])
    return RegressionGate(verdict, candidate.key.id, against.key.id, margins, checks, compared, left_out)


def _title(item: Comparison) -> str:
    return TITLES.get(item.kind, "") + item.name


def _comparison_cells(item: Comparison) -> list[object]:
    if item.kind != "latency":
        change = points_with_interval(item.change, item.low, item.high, "+") + ", no interval" * (item.low is None)
        return [_title(item), points(item.candidate), points(item.against), change, item.verdict]
    change = "not timed head to head"
    if item.change and item.low and item.high:
        change = f"{item.change - 1:+.1%} ({item.low - 1:+.1%} to {item.high - 1:+.1%})"
    return ["latency, ms", millis(item.candidate), millis(item.against), change, item.verdict]


def _answer(gate: RegressionGate) -> str:
    if worse := [_title(item) for item in gate.comparisons if item.verdict == "fail"]:
        return f"{gate.candidate} is worse than {gate.against} on {examples(worse, 10)}."
    if gate.verdict == "fail":
        return f"{gate.candidate} cannot be shown to be no worse than {gate.against}."
    if gate.verdict == "pass":
        return f"{gate.candidate} is no worse than {gate.against}."
    doubts = Counter(item.verdict for item in gate.comparisons)["unsure"]
    return (
        f"{gate.candidate} is nowhere clearly worse than {gate.against}, but a loss beyond the margin is not ruled "
        f"out in {doubts} of {len(gate.comparisons)} comparisons."
    )


def regression_markdown(gate: RegressionGate) -> str:
    lines = [f"## No worse: {gate.verdict}", "", plain(_answer(gate)), ""]
    if gate.checks:
        lines += bullets(map(in_a_line, gate.checks))
    if not gate.comparisons:
        return "\n".join(lines)
    headers = ["", "candidate", "against", "change (interval)", "verdict"]
    first = [item for item in gate.comparisons if item.kind in ("map", "latency") or item.verdict == "fail"]
    rest = sorted((item for item in gate.comparisons if item not in first), key=lambda item: item.change or 0.0)
    lines += table(headers, map(_comparison_cells, first[:MOST_ROWS]))
    if rest := rest[:MOST_ROWS]:
        lines += [f"<details><summary>{len(rest)} more comparisons, largest loss first</summary>", ""]
        lines += [*table(headers, map(_comparison_cells, rest)), "</details>", ""]
    left_out = examples(gate.classes_left_out)
    method = (
        f"The margin is {100 * gate.margins.map:g} in points, and {100 * gate.margins.latency:g}% in latency. "
        f"The intervals are paired, and so wide that an equally good candidate fails at most 5% of the time."
    ) + f" Classes with too few labels to compare: {left_out}." * bool(left_out)
    return "\n".join([*lines, plain(method), ""])
