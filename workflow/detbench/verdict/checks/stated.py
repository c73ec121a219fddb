"""One run against the requirements that the config states."""

from collections.abc import Iterator

from msgspec.structs import replace

from detbench.base.errors import examples
from detbench.base.names import name_key
from detbench.results.about import About
from detbench.results.glossary import in_subgroup
from detbench.results.rows import Run, VerdictRow
from detbench.results.tables import Tables
from detbench.results.wording import (
    expected_map,
    map_in_words,
    millis,
    millis_with_interval,
    points,
    points_with_interval,
    production_map,
    subgroup_name,
)
from detbench.scoring.thresholds.goals import Goal
from detbench.verdict.bounds import SEVERITY, Figure, at_least, at_most, has_only_statistical_doubt, unmeasured
from detbench.verdict.checks.operating_point import class_rows, false_positives
from detbench.verdict.checks.parts import Part, in_subgroups, under_corruptions
from detbench.verdict.differences import Differences, most_accurate

NEEDS_WEIGHTS = "give the model's `weights` in place of `predictions`"


class StatedRequirements:
    """`class_names` are those of all the datasets."""

    def __init__(self, run: Run, tables: Tables, about: About, class_names: list[str]) -> None:
        self._run, self._tables, self._about, self._class_names = run, tables, about, class_names
        self._facts = about.datasets[run.key.dataset]

    def _if_it_runs(self, remedy: str) -> str:
        return remedy if self._run.key.format else NEEDS_WEIGHTS

    def _p95(self, most: float) -> VerdictRow:
        run = self._run
        if run.judged_p95_ms is None:
            return unmeasured("p95_ms", most, "it was not timed", self._if_it_runs("see why its timing failed"))
        figure = Figure(run.judged_p95_ms, run.total_p95_ms_low, run.total_p95_ms_high)
        note = f"its p95 latency is {millis_with_interval(*figure)}, against at most {most:g}"
        row = at_most("p95_ms", figure, most, note, self._facts)
        if row.verdict != "unsure":
            return row
        if run.timing_disturbed:
            remedy = "run the same command again on a quiet machine"
            return replace(row, note=f"its timing was disturbed: {note}", remedy=remedy, doubt="disturbed")
        return replace(row, remedy="raise `protocol.iterations`, or `--retime` it")

    def _streams(self, least: int) -> VerdictRow:
        if self._run.streams is None:
            was_tried = self._tables.cameras.get(self._run.key)
            remedy = "see the notes in `cameras`" if was_tried else "set `fps` and `p95_ms` in `benchmark.load.streams`"
            return unmeasured("streams", least, "its cameras were not counted", self._if_it_runs(remedy))
        figure = Figure.exact(self._run.streams)
        note = f"it holds {figure.value} camera{'s' if figure.value != 1 else ''}, against at least {least}"
        return VerdictRow("streams", figure.at_least(least), note, *figure, least)

    def _map(self, least: float) -> VerdictRow:
        run = self._run
        figure = Figure((run.map or 0.0) if run.map_corrected is None else run.map_corrected, run.map_low, run.map_high)
        said = f"expected mAP is {expected_map(run)}" if expected_map(run) else f"mAP is {map_in_words(run)}"
        note = f"its {said}, against at least {points(least)}"
        return at_least("map", figure, least, note, self._facts)

    def _production_map(self, least: float) -> Iterator[VerdictRow]:
        """Where production has another mix than the test set, `map` must hold on that too."""
        run, production = self._run, self._facts.production
        if not (production and production.shifts) or production.gaps:
            return
        if run.production_map is None:
            yield unmeasured("production_map", least, "it has no mAP on production's mix", "run this config again")
            return
        value = run.production_map if run.production_map_corrected is None else run.production_map_corrected
        figure = Figure(value, run.production_map_low, run.production_map_high)
        note = f"its expected mAP in production is {production_map(run)}, against at least {points(least)}"
        yield at_least("production_map", figure, least, note, self._facts)

    def _map_loss(self, most: float, differences: Differences) -> VerdictRow:
        own = [run for run in self._tables.comparison if run.key.dataset == self._run.key.dataset]
        if lost := [run.key.label for run in own if run.kind == "model" and run.status == "failed" and run.map is None]:
            note = f"the most accurate run is unknown, as {examples(lost)} failed"
            return unmeasured("map_loss", most, note, "fix that run, or leave it out")
        best = most_accurate(own, self._about.requirements.allow) or self._run
        figure = Figure(*differences.between(best.key, self._run.key))
        behind = f"it is {points_with_interval(*figure)} points behind {best.key.label}, against at most {100 * most:g}"
        note = "it is the most accurate run" if best is self._run else behind
        return at_most("map_loss", figure, most, note, self._facts, best.key.label)

    def _classes(self, goals: dict[str, Goal]) -> Iterator[VerdictRow]:
        """A class that only other datasets have is not asked of this one."""
        own = {name_key(row.class_name): row for row in self._tables.thresholds.get(self._run.key, ())}
        elsewhere = set(map(name_key, self._class_names)) - own.keys()
        for name, goal in goals.items():
            if not (own and name_key(name) in elsewhere):
                yield from class_rows(name, goal, own.get(name_key(name)), self._facts)

    def _retained(self, requirement: str, parts: list[Part], least: float, gap: VerdictRow | None) -> VerdictRow:
        """The weakest part decides, but does not pass for those that were not measured."""
        if not parts:
            return gap or unmeasured(requirement, least, "it has no mAP to keep", "use a model that finds objects")
        part = max(parts, key=lambda part: (SEVERITY[part.figure.at_least(least)], -part.figure.value))
        note = f"{part.finding}, against at least {100 * least:g}%"
        row = at_least(requirement, part.figure, least, note, self._facts, part.name)
        return gap if gap and has_only_statistical_doubt([row]) else row

    def _subgroups(self, least: float) -> VerdictRow:
        """A measured condition that is rare in the data is passed over. One of the user's own metadata is not."""
        rows = self._tables.subgroups.get(self._run.key, [])
        has_scores = any(row.map is not None for row in rows)
        unscored = [
            in_subgroup(subgroup_name(row.attribute, row.value))
            for row in rows
            if row.map is None and (row.attribute in self._facts.metadata or not has_scores)
        ]
        note, remedy = f"too few boxes were scored {examples(unscored)}", "label more images there"
        gap = unmeasured("subgroup_retained", least, note, remedy) if unscored else None
        return self._retained("subgroup_retained", list(in_subgroups(rows)), least, gap)

    def _corruptions(self, least: float) -> VerdictRow:
        rows = self._tables.robustness.get(self._run.key, [])
        gap = None
        if len(rows) < max(1, self._about.corruption_trials):
            remedy = "see its note" if self._about.corruption_trials else "name some in `benchmark.corruptions`"
            note = f"it was not scored under {'every' if rows else 'any'} corruption"
            gap = unmeasured("corruption_retained", least, note, self._if_it_runs(remedy))
        return self._retained("corruption_retained", list(under_corruptions(rows)), least, gap)

    def _file_size(self, most: float) -> VerdictRow:
        if self._run.file_mb is None:
            return unmeasured("file_mb", most, "its size is unknown", NEEDS_WEIGHTS)
        figure = Figure.exact(self._run.file_mb)
        note = f"its file is {millis(figure.value)} MB, against at most {most:g}"
        return VerdictRow("file_mb", figure.at_most(most), note, *figure, most)

    def _licence(self, allowed: list[str]) -> VerdictRow:
        if not (licence := self._run.licence):
            return unmeasured("licences", None, "its licence is unknown", "set the model's `licence`")
        if name_key(licence) in map(name_key, allowed):
            return VerdictRow("licences", "pass", f"its licence is {licence}", subject=licence)
        return VerdictRow("licences", "fail", f"its licence is {licence}, not {' or '.join(allowed)}", subject=licence)

    def rows(self, differences: Differences) -> Iterator[VerdictRow]:
        stated = self._about.requirements
        if stated.p95_ms is not None:
            yield self._p95(stated.p95_ms)
        if stated.streams is not None:
            yield self._streams(stated.streams)
        if stated.map is not None:
            yield self._map(stated.map)
            yield from self._production_map(stated.map)
        if stated.map_loss is not None:
            yield self._map_loss(stated.map_loss, differences)
        yield from self._classes(stated.classes)
        if stated.false_positives_per_image is not None:
            yield false_positives(self._run, stated.false_positives_per_image, self._facts)
        if stated.subgroup_retained is not None:
            yield self._subgroups(stated.subgroup_retained)
        if stated.corruption_retained is not None:
            yield self._corruptions(stated.corruption_retained)
        if stated.file_mb is not None:
            yield self._file_size(stated.file_mb)
        if stated.licences:
            yield self._licence(stated.licences)
