"""The built-in checks `collapsed` and `dead_class`, and what is hard for every model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from detbench.base.errors import examples
from detbench.results.about import DatasetFacts
from detbench.results.glossary import subgroup_from_id
from detbench.results.keys import RunKey
from detbench.results.rows import Run, Verdict, VerdictRow
from detbench.results.tables import Tables
from detbench.scoring.rows import is_near_zero
from detbench.verdict.bounds import SEVERITY, Figure, doubt_of, large_loss, more_labels
from detbench.verdict.checks.parts import ALL_BUT_LOST, Part, in_subgroups, on_classes

HALF = 0.5
ALL_BUT_NOTHING = 0.05
# On what is hard for all, a run holds up worse only if it is clearly this far behind the best.
SMALLEST_LAG = 0.1


@dataclass(frozen=True)
class BlindSpotCheck:
    """A part fails where its figure is under `limit`, and is clearly under half."""

    name: str
    limit: float
    parts: Callable[[Tables, RunKey], Iterable[Part]]
    if_none: str
    in_words: Callable[[str], str] = str

    def verdict(self, part: Part) -> Verdict:
        """A low figure that may well be chance is no finding."""
        if part.figure.value >= self.limit:
            return "pass"
        if part.figure.at_least(HALF) == "fail":
            return "fail"
        return "unsure" if part.is_flagged or part.figure.value < ALL_BUT_LOST else "pass"


def _found_of_classes(tables: Tables, key: RunKey) -> Iterator[Part]:
    """At any score or, for a class that it finds well only below its shipped threshold, at that threshold."""
    shipped = {row.class_name: row for row in tables.thresholds.get(key, ())}
    found_well = {row.class_name for row in tables.per_class.get(key, ()) if (row.ap50 or 0.0) >= HALF}
    for part in on_classes(tables.per_class.get(key, [])):
        row = shipped.get(part.name)
        if row and row.recall is not None and row.recall < ALL_BUT_NOTHING and part.name in found_well:
            figure = Figure(row.recall, row.recall_low, row.recall_high)
            yield Part(
                part.name, figure, f"{part.finding}, but {row.recall:.0%} at its threshold of {row.threshold:.3g}"
            )
        else:
            yield part


COLLAPSED = BlindSpotCheck(
    "collapsed",
    HALF,
    lambda tables, key: in_subgroups(tables.subgroups.get(key, [])),
    "no subgroup is large enough",
    subgroup_from_id,
)
DEAD_CLASS = BlindSpotCheck("dead_class", ALL_BUT_NOTHING, _found_of_classes, "no class has enough labels")


class BlindSpots:
    """One check, on the runs of one dataset. `hard` has the best figure on each part that is hard for all."""

    def __init__(self, check: BlindSpotCheck, tables: Tables, runs: list[Run]) -> None:
        self.check = check
        models = [run for run in runs if run.kind == "model" and run.map is not None]
        self._parts = {run.key: {part.name: part for part in check.parts(tables, run.key)} for run in models}
        # A run that has seen the images, or that finds nothing, does not show what is hard.
        witnesses = [run.key for run in models if not (run.warning("leak") or is_near_zero(run.map))]
        self.hard = dict(self._hard_for(witnesses)) if len({key.model for key in witnesses}) > 1 else {}

    def _hard_for(self, keys: list[RunKey]) -> Iterator[tuple[str, float]]:
        for name in self._parts[keys[0]]:
            parts = [self._parts[key][name] for key in keys if name in self._parts[key]]
            best = max(part.figure.value for part in parts)
            if best < self.check.limit and any(self.check.verdict(part) != "pass" for part in parts):
                yield name, best

    def holding_up_best(self, keys: list[RunKey], rivals: list[RunKey]) -> set[RunKey]:
        """Those of `keys` that are excused on the hard parts, which at least one of the `rivals` is."""
        figures = {key: {name: self._parts[key][name].figure for name in self._hard_of(key)} for key in keys}
        best = {
            name: max((figures[key][name].value for key in rivals if name in figures[key]), default=0.0)
            for name in self.hard
        }
        lags = {
            key: max((best[name] - (figure.high or figure.value) for name, figure in own.items()), default=0.0)
            for key, own in figures.items()
        }
        allowed = max(SMALLEST_LAG, min(lags[key] for key in rivals))
        return {key for key, lag in lags.items() if lag <= allowed}

    def _hard_of(self, key: RunKey) -> list[str]:
        return [name for name in self.hard if name in self._parts[key]]

    def row(self, key: RunKey, facts: DatasetFacts, is_excused: bool) -> VerdictRow:
        check, excused = self.check, self._hard_of(key) if is_excused else []
        parts = [part for part in self._parts[key].values() if part.name not in excused]
        aside = (
            f", apart from {examples(list(map(check.in_words, excused)))}, which every model finds hard"
            if excused
            else ""
        )
        if not parts:
            return VerdictRow(check.name, "pass", f"{check.if_none} to check{aside}", limit=check.limit)
        part = max(parts, key=lambda part: (SEVERITY[check.verdict(part)], -part.figure.value))
        if (verdict := check.verdict(part)) == "pass":
            return VerdictRow(
                check.name, verdict, f"at worst, {part.finding}{aside}", *part.figure, check.limit, part.name
            )
        alike = [check.in_words(other.name) for other in parts if other is not part and check.verdict(other) == verdict]
        note = part.finding + (f", and likewise for {examples(alike)}" if alike else "")
        row = VerdictRow(check.name, verdict, note, *part.figure, check.limit, part.name)
        doubt = doubt_of(HALF - part.figure.value, large_loss(HALF))
        return replace(row, remedy=more_labels(part.figure, HALF, facts), doubt=doubt) if verdict == "unsure" else row


def blind_spots(tables: Tables, runs: list[Run]) -> list[BlindSpots]:
    return [BlindSpots(check, tables, runs) for check in (COLLAPSED, DEAD_CLASS)]
