"""One row of `verdicts`, in words."""

from typing import Literal, NamedTuple

from detbench.results.glossary import REQUIREMENTS, baseline_name, in_subgroup, requirement_name
from detbench.results.rows import Run, VerdictRow
from detbench.verdict.checks.trust import NO_LEAK

Status = Literal["pass", "unsure", "fail", "waived", "not checked"]
MOST_DIGITS = 4


class _Unit(NamedTuple):
    """`text` takes the figure with its interval, and the row's subject. `bound` is empty where no limit is stated."""

    scale: int
    digits: int
    symbol: str
    bound: str
    text: str = "{figure}"


_POINTS, _SHARE = _Unit(100, 1, "", "at least"), _Unit(100, 0, "%", "at least")
_UNITS = {
    "p95_ms": _Unit(1, 1, " ms", "at most"),
    "streams": _Unit(1, 0, "", "at least"),
    "map": _POINTS,
    "production_map": _POINTS,
    "map_loss": _Unit(100, 1, " points", "at most"),
    "false_positives_per_image": _Unit(1, 2, "", "at most"),
    "file_mb": _Unit(1, 1, " MB", "at most"),
    "subgroup_retained": _SHARE._replace(text="{figure} {subject}"),
    "corruption_retained": _SHARE._replace(text="{figure} under {subject}"),
    "baseline": _Unit(100, 1, " points", "", "{figure} over the {subject}"),
    "collapsed": _SHARE._replace(bound="", text="{figure} of its mAP kept {subject}"),
    "dead_class": _SHARE._replace(bound="", text="{figure} of the {subject} labels found"),
    "false_alarms": _Unit(1, 2, "", "", "{figure} false positives of {subject} per image"),
}
_OF_CLASSES = {"precision": _SHARE, "recall": _SHARE, "count_bias": _Unit(100, 0, "%", "at most", "{figure} off")}
_SUBJECTS = {"subgroup_retained": in_subgroup, "collapsed": in_subgroup, "baseline": baseline_name}


def _is_unchecked(row: VerdictRow) -> bool:
    """Of a row that passes: whether that is only because there was nothing to check it with."""
    match row.requirement:
        case "leak":
            return row != NO_LEAK
        case "baseline" | "collapsed" | "dead_class":
            return row.subject is None
    return False


def status(row: VerdictRow) -> Status:
    if row.waived:
        return "waived"
    return "not checked" if row.verdict == "pass" and _is_unchecked(row) else row.verdict


def status_of(row: VerdictRow, run: Run) -> Status:
    """Nothing of a skipped run was judged."""
    return "not checked" if run.status == "skipped" else status(row)


def requirement_in_words(row: VerdictRow) -> str:
    """Within a sentence."""
    name = requirement_name(row.requirement)
    return f"the {name}" if name.endswith(" check") else name


def finding(row: VerdictRow) -> str:
    return row.note.rstrip(".") + (f" ({row.remedy})" if row.remedy else "")


def in_a_line(row: VerdictRow) -> str:
    return f"{status(row).capitalize()}, {requirement_name(row.requirement)}: {finding(row)}."


def _digits(unit: _Unit, row: VerdictRow) -> int:
    """Enough that no figure is rounded onto its limit, where it would seem to contradict the verdict."""
    limit = row.limit or 0.0
    gaps = [unit.scale * abs(end - limit) for end in (row.value, row.low, row.high) if end not in (None, limit) and end]
    is_exact = row.verdict == "pass" or not (unit.bound and gaps)
    enough = (own for own in range(unit.digits, MOST_DIGITS) if is_exact or min(gaps) >= 0.5 * 10**-own)
    return next(enough, unit.digits)


def _unit_of(row: VerdictRow) -> _Unit | None:
    is_of_class = row.requirement not in REQUIREMENTS
    return _OF_CLASSES.get(row.requirement.rpartition(".")[2]) if is_of_class else _UNITS.get(row.requirement)


def _number(unit: _Unit, row: VerdictRow, value: float | None) -> str:
    return f"{unit.scale * (value or 0.0):.{_digits(unit, row)}f}"


def value_of(row: VerdictRow) -> str | None:
    unit = _unit_of(row)
    return _number(unit, row, row.value) + unit.symbol if unit and row.value is not None else None


def limit_of(row: VerdictRow) -> str | None:
    """Of a stated requirement."""
    unit = _unit_of(row)
    return f"{unit.bound} {unit.scale * (row.limit or 0.0):g}{unit.symbol}" if unit and unit.bound else None


def figure_of(row: VerdictRow, with_interval: bool = True) -> str | None:
    """With its limit, in a few words. None where only the note can say what was found."""
    unit, value, limit = _unit_of(row), value_of(row), limit_of(row)
    if unit is None or value is None or ("{subject}" in unit.text and row.subject is None):
        return None
    low, high = (_number(unit, row, end) for end in (row.low, row.high))
    is_open = row.requirement == "p95_ms" and not row.low  # a disturbed timing sets no lower bound
    spread = f" ({'up' if is_open else low} to {high})" if with_interval and row.low not in (None, row.high) else ""
    subject = _SUBJECTS.get(row.requirement, str)(row.subject or "")
    text = unit.text.format(figure=value + spread, subject=subject)
    return f"{text} against {limit}" if limit else text


def in_brief(row: VerdictRow) -> str:
    return f"{requirement_name(row.requirement)}: {figure_of(row) or row.note.rstrip('.')}"
