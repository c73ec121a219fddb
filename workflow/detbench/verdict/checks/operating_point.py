"""What a run's shipped thresholds give, against `false_alarms` and the requirements on its classes."""

from collections.abc import Iterator

from msgspec.structs import asdict, replace

from detbench.base.errors import examples
from detbench.results.about import DatasetFacts
from detbench.results.rows import Run, VerdictRow
from detbench.results.wording import bias_with_interval, rate_with_interval, share_with_interval
from detbench.scoring.rows import ThresholdRow
from detbench.scoring.thresholds.goals import Goal, most_false_positives
from detbench.verdict.bounds import SEVERITY, Figure, at_least, at_most, unmeasured

NO_THRESHOLDS = "what its thresholds give was not measured", "run this config again"
# One pile of unlabelled objects can bring a class this many times over its limit, but leaves its interval wide.
CLUMPED = 2


def _flooding(row: ThresholdRow, facts: DatasetFacts) -> VerdictRow:
    figure = Figure(
        row.false_positives_per_image or 0.0, row.false_positives_per_image_low, row.false_positives_per_image_high
    )
    most = most_false_positives(row.boxes, facts.images) / facts.images
    note = (
        f"it gives {figure.value * facts.images:,.0f} false positives of {row.class_name} on {facts.images:,} images "
        f"with {row.boxes or 'no'} such labels, at a threshold of {row.threshold:.3g}"
    )
    if figure.at_most(most) != "fail" and figure.value <= most * (1 if figure.low is None else CLUMPED):
        return VerdictRow("false_alarms", "pass", f"at worst, {note}", *figure, most, row.class_name)
    return at_most("false_alarms", figure, most, note, facts, row.class_name)


def false_alarms(thresholds: list[ThresholdRow], facts: DatasetFacts) -> VerdictRow:
    if not thresholds:
        return unmeasured("false_alarms", None, *NO_THRESHOLDS)
    rows = [_flooding(row, facts) for row in thresholds]
    first, *rest = sorted(rows, key=lambda row: (-SEVERITY[row.verdict], -(row.value or 0.0) / (row.limit or 1.0)))
    if not first.value:
        return replace(first, note="it gives no false positive at its thresholds", subject=None)
    alike = [row.subject or "" for row in rest if row.verdict != "pass"]
    return replace(first, note=f"{first.note}, and floods with {examples(alike)} too") if alike else first


def false_positives(run: Run, most: float, facts: DatasetFacts) -> VerdictRow:
    if run.shipped_false_positives is None:
        return unmeasured("false_positives_per_image", most, *NO_THRESHOLDS)
    figure = Figure(run.shipped_false_positives, run.shipped_false_positives_low, run.shipped_false_positives_high)
    note = (
        f"it gives {rate_with_interval(*figure)} false positives per image at its thresholds, against at most {most:g}"
    )
    return at_most("false_positives_per_image", figure, most, note, facts)


def _size_of_bias(bias: float, low: float | None, high: float | None) -> Figure:
    if low is None or high is None:
        return Figure(abs(bias))
    return Figure(abs(bias), max(0.0, low, -high), max(-low, high))


def _on_class(requirement: str, rate: str, limit: float, row: ThresholdRow, facts: DatasetFacts) -> VerdictRow:
    """Precision and recall trade against each other, so neither is given alone."""
    name = row.class_name
    figures = {
        "precision": Figure(row.precision or 0.0, row.precision_low, row.precision_high),
        "recall": Figure(row.recall or 0.0, row.recall_low, row.recall_high),
    }
    beside = " and ".join(f"a {other} of {figure.value:.0%}" for other, figure in figures.items() if other != rate)
    point = f"with {beside} at a threshold of {row.threshold:.3g}"
    if rate in figures:
        note = (
            f"its {rate} on {name} is {share_with_interval(*figures[rate])}, against at least {100 * limit:g}%, {point}"
        )
        return at_least(requirement, figures[rate], limit, note, facts, name)
    bias = row.count_bias or 0.0, row.count_bias_low, row.count_bias_high
    note = f"its count of {name} is off by {bias_with_interval(*bias)}, against {100 * limit:g}% either way, {point}"
    return at_most(requirement, _size_of_bias(*bias), limit, note, facts, name)


def class_rows(name: str, goal: Goal, row: ThresholdRow | None, facts: DatasetFacts) -> Iterator[VerdictRow]:
    """One for each limit of the class that the config calls `name`."""
    for rate, limit in asdict(goal).items():
        requirement = f"classes.{name}.{rate}"
        if limit is None:
            continue
        if row is None or row.goal != goal:
            yield unmeasured(requirement, limit, f"no threshold was chosen for {name}", "run this config again")
        elif not row.boxes or row.recall is None:
            note = f"too few scored groups hold labels of {name}"
            yield unmeasured(requirement, limit, note, "label it in at least 3 scored groups")
        else:
            yield _on_class(requirement, rate, limit, row, facts)
