"""The runs' warnings, with those that are alike joined into one."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from typing import NamedTuple, get_args

from detbench.base.errors import examples
from detbench.results.glossary import weaker
from detbench.results.keys import RunKey
from detbench.results.rows import Run
from detbench.results.wording import counted, subgroup_name
from detbench.scoring.rows import RunWarning, SubgroupRow, WarningKind

# These are in the verdict already, or ask nothing of the user.
REMARKS: tuple[WarningKind, ...] = ("baseline", "collapsed", "precision", "note")
# Their numbers are all measurements, which a range can stand for. An error's code is not.
OF_FIGURES: tuple[WarningKind, ...] = ("leak", "likely_leak", "collapsed", "precision", "timing", "detection_cap")
MOST_OF_A_KIND = 6
NUMBER = re.compile(r"(?<![\w.,])(\d+(?:,\d{3})*(?:\.\d+)?)(?!\w)")


class ShownWarning(NamedTuple):
    """One that `is_urgent` needs action, or could change the decision. `of` has its runs, each with its own text."""

    text: str
    is_urgent: bool = True
    of: tuple[tuple[RunKey, str], ...] = ()


def _span(parts: tuple[str, ...]) -> str:
    if len(set(parts)) == 1:
        return parts[0]
    ordered = sorted(parts, key=lambda number: float(number.replace(",", "")))
    return f"{ordered[0]}-{ordered[-1]}"


def _joined(texts: list[str]) -> str:
    """Of texts that differ in their numbers alone."""
    return "".join(map(_span, zip(*map(NUMBER.split, texts), strict=True)))


def _own(run: Run, subgroups: list[SubgroupRow], hard: Container[str]) -> Iterator[tuple[RunWarning, tuple[str, ...]]]:
    """Each with what those like it share. A subgroup that is hard for every model is said to be so once, elsewhere."""
    for warning in run.warnings:
        if warning.kind not in ("small_sample", "collapsed"):
            yield warning, tuple(NUMBER.split(warning.text)[::2]) if warning.kind in OF_FIGURES else (warning.text,)
    for row in subgroups:
        if row.collapsed and (name := subgroup_name(row.attribute, row.value)) not in hard:
            yield RunWarning("collapsed", weaker(row)), (name,)


def _subjects(runs: list[Run], every: list[Run], name: Callable[[Run], str]) -> str:
    keys = {run.key for run in runs}
    if len(keys) == len(every) > 1:
        return "Every run"
    if runs[0].status == "skipped" and all(run.kind == "model" for run in runs):
        formats = dict.fromkeys(run.key.format for run in runs)
        alike = (run for run in every if run.kind == "model" and run.key.format in formats)
        if all(run.key in keys for run in alike):
            return f"Every {' and '.join(map(str, formats))} run"
        return examples(list(map(name, runs)), 3)
    # A model is named alone where all of its comparable runs are touched.
    others = [run for run in every if run.key not in keys and run.status != "skipped"]
    partly = {run.key.model for run in others if run.status == "ok" or runs[0].status != "ok"}
    names = [name(run) if run.key.model in partly or run.kind == "baseline" else run.key.model for run in runs]
    if len(set(names)) > 2 and all(run.kind == "model" for run in runs) and all(run.kind != "model" for run in others):
        return "Every model"
    return examples(list(dict.fromkeys(names)), 4)


def run_warnings(
    runs: list[Run], subgroups: Mapping[RunKey, list[SubgroupRow]], hard: Container[str], name: Callable[[Run], str]
) -> Iterator[tuple[WarningKind, ShownWarning]]:
    """The most serious kind comes first."""
    alike: dict[tuple[WarningKind, tuple[str, ...]], list[tuple[Run, RunWarning]]] = defaultdict(list)
    for run in runs:
        for warning, shape in _own(run, subgroups.get(run.key, []), hard):
            if run.kind == "model" or warning.kind in ("failed", "skipped", "leak"):
                alike[warning.kind, shape].append((run, warning))
    for kind in get_args(WarningKind):
        groups = [group for (other, _), group in alike.items() if other == kind]
        prefix, is_urgent = "skipped, as " if kind == "skipped" else "", kind not in REMARKS
        for group in groups[:MOST_OF_A_KIND]:
            subjects = _subjects([run for run, _ in group], runs, name)
            text = _joined([warning.in_words for _, warning in group]).rstrip(".")
            of = tuple((run.key, warning.text) for run, warning in group)
            yield kind, ShownWarning(f"{subjects}: {prefix}{text}.", is_urgent, of)
        if (more := len(groups) - MOST_OF_A_KIND) > 0:
            yield (
                kind,
                ShownWarning(f"The table's notes hold {counted(more, 'more warning')} like the last.", is_urgent),
            )
