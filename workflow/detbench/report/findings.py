"""What one dataset's results say, and what should warn whoever reads them, in plain sentences."""

import itertools
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import TypeVar

from detbench.base.errors import examples
from detbench.data.auditing.faults import describe_faults
from detbench.measure.steps import STAGES
from detbench.report.front import Front, FrontFinder, as_native
from detbench.report.leaks import can_leak, leak_finding
from detbench.report.run_warnings import ShownWarning, run_warnings
from detbench.results.glossary import (
    BASELINES,
    FIGURES,
    baseline_name,
    in_subgroup,
    run_name,
    subgroup_in_words,
    weakest_subgroup,
)
from detbench.results.keys import varying
from detbench.results.requirements import CHECKS
from detbench.results.rows import Run
from detbench.results.store import ResultTables
from detbench.results.wording import interval, listed, millis, period, points, production_map, sentence, subgroup_name
from detbench.scoring.rows import WarningKind, is_near_zero
from detbench.scoring.statistics.uncertainty import FEWEST_GROUPS
from detbench.verdict.advice import advice_on, hard_for_every_model
from detbench.verdict.checks.blind_spots import COLLAPSED, BlindSpots
from detbench.verdict.differences import Differences
from detbench.verdict.speeds import Speeds, Timed, speeds_by_hardware

# These say that a run's figures are missing or wrong, so they come before all else.
GRAVE: tuple[WarningKind, ...] = ("failed", "near_zero", "misread", "leak", "likely_leak")
MOST_MODELS = 6
FEW_GROUPS = 10
LARGE_EXCESS = 0.2
Keyed = TypeVar("Keyed", Run, Timed)


def _first_swap(runs: list[Keyed], is_swapped: Callable[[Keyed, Keyed], bool]) -> tuple[Keyed, Keyed] | None:
    pairs = itertools.permutations(runs, 2)
    return next(((a, b) for a, b in pairs if a.key.model != b.key.model and is_swapped(a, b)), None)


def _misled_by_inference(speeds: Speeds) -> tuple[Timed, Timed] | None:
    """A run's share of inference is steadier than its own timing, so that share of its compared time is taken."""

    def inference(run: Timed) -> float:
        return run.ms * run.inference_ms / run.total_ms

    return _first_swap(speeds.runs, lambda a, b: inference(a) < inference(b) and speeds.is_faster(b, a))


class Findings:
    def __init__(self, results: ResultTables, dataset: str) -> None:
        self._about, self.facts = results.about, results.about.datasets[dataset]
        self.runs = [run for run in results.runs if run.key.dataset == dataset]
        self.leakage = [row for row in results.leakage if row.dataset == dataset]
        self.coverage = [row for row in results.coverage if row.dataset == dataset]
        self._by_key = {run.key: run for run in self.runs}
        self._axes = varying(self._by_key)
        self.speeds = speeds_by_hardware(self.runs, results.pairwise)
        self._results, self._differences = results, Differences(results.pairwise)
        self.advice, self.hard = advice_on(results, dataset), list(hard_for_every_model(results, dataset))

    def name(self, run: Run | Timed) -> str:
        return run_name(self._by_key[run.key], self._axes)

    def fronts(self) -> Iterator[Front]:
        unsound = {
            key
            for key, rows in self._results.verdicts.items()
            if any(row.verdict == "fail" and row.requirement in CHECKS for row in rows)
        }
        for speeds in self.speeds.values():
            yield FrontFinder(speeds, self._axes, self._differences.are_in_doubt).find(unsound)

    def hidden_by_inference_time(self) -> Iterator[str]:
        for hardware, speeds in self.speeds.items():
            most = min(speeds.runs, key=lambda run: run.inference_ms / run.total_ms)
            hidden = 1 - most.inference_ms / most.total_ms
            swap = _misled_by_inference(speeds)
            ranking = (
                f"It would also call {self.name(swap[0])} faster than {self.name(swap[1])}, which end to end it is not."
                if swap
                else "It would not change which model is faster."
            )
            yield (
                f"On {hardware}, an inference-only figure would hide up to {hidden:.0%} of the time "
                f"({self.name(most)}). {ranking}"
            )

    def _timings(self, are_reused: bool) -> list[tuple[datetime, str]]:
        began = int(self._about.started or 0)
        timed = sorted(((run.timed_at, self.name(run)) for run in self.runs if run.timed_at), key=lambda pair: pair[0])
        return [(moment, name) for moment, name in timed if (moment.timestamp() < began) == are_reused]

    def reused_timings(self) -> Iterator[str]:
        """Timings from before this run began are named, since the machine may have changed."""
        if reused := self._timings(are_reused=True):
            names, when = examples([name for _, name in reused], 3), period(reused[0][0], reused[-1][0])
            yield f"Timings reused from an earlier run: {names} ({when}). `--retime` takes them again."

    def when_timed(self) -> Iterator[str]:
        if fresh := self._timings(are_reused=False):
            yield f"Timed {period(fresh[0][0], fresh[-1][0])}."
        yield from self.reused_timings()

    def _advised(self) -> list[Run]:
        return [advice.run for advice in self.advice if advice.run.map is not None]

    def weakest_sentences(self) -> Iterator[str]:
        for run in self._advised():
            if row := weakest_subgroup(self._results.subgroups.get(run.key, ())):
                where = in_subgroup(subgroup_name(row.attribute, row.value))
                yield f"{self.name(run)} is weakest {where}, with an mAP of {points(row.map)}."

    def stage_sentences(self) -> Iterator[str]:
        for run in self._advised():
            if run.preprocess_ms is not None:
                stages = [f"{millis(getattr(run, stage))} ms on {FIGURES[stage]}" for stage in STAGES]
                yield f"{self.name(run)} spends {listed(stages)}."

    def audit_sentences(self) -> Iterator[str]:
        """Folds hold no image out for good."""
        if (audit := self.facts.audit) and (can_leak(audit) or not self.facts.folds):
            yield leak_finding(audit)
            if audit.held_out_near_duplicates and audit.held_out_near_duplicates < (audit.held_out_sharing_group or 0):
                yield f"Held-out images with a near-duplicate in train: {audit.held_out_near_duplicates:,}."

    def leakage_sentences(self) -> Iterator[str]:
        models = {run.key.model for run in self.runs if run.kind == "model"}
        for row in self.leakage:
            is_baseline = row.model in BASELINES and row.model not in models
            name = f"the {baseline_name(row.model)}" if is_baseline else row.model
            if row.gap is None:
                yield f"The leakage gap of {name} was not measured: {row.note}"
                continue
            doubt = interval(row.gap_low, row.gap_high) or "too few groups for an interval"
            yield (
                f"The leakage gap of {name} is {points(row.gap)} ({doubt}): it scores {points(row.map_leaky)} "
                f"on a split by frame and {points(row.map_grouped)} on a split by group."
            )

    def _best_of_each_model(self, kind: str = "model") -> list[Run]:
        scored = [run for run in self.runs if run.kind == kind and run.map is not None]
        return [run for run in scored if run is next(other for other in scored if other.key.model == run.key.model)]

    def fold_sentences(self) -> Iterator[str]:
        for run in (self._best_of_each_model() or self._best_of_each_model("baseline"))[:MOST_MODELS]:
            if run.fold_map_sd is not None:
                yield (
                    f"{self.name(run)} scores {interval(run.fold_map_min, run.fold_map_max)} on single folds, "
                    f"with a standard deviation of {points(run.fold_map_sd)}."
                )

    def production_sentences(self) -> Iterator[str]:
        if not (production := self.facts.production):
            return
        if production.failure:
            yield f"Production was not compared with the test set: {production.failure}"
            return
        sample = f"{production.images:,}" + (
            f" of {production.frames:,}" if production.frames > production.images else ""
        )
        if production.gaps:
            yield f"The test set does not cover production ({sample} images), so no mAP is given for it."
        else:
            likeness = "in another mix" if production.shifts else "and no share clearly differs"
            yield f"The test set covers production ({sample} images), {likeness}."
        yield from map(sentence, [*production.gaps, *production.shifts])
        figures = [
            f"{self.name(run)} {production_map(run)}" for run in self._best_of_each_model() if production_map(run)
        ]
        if figures and production.shifts:
            yield f"Expected mAP in production: {examples(figures, MOST_MODELS)}."
        yield from self._unproven_shift()
        yield from production.notes

    def _unproven_shift(self) -> Iterator[str]:
        """With few groups, even a large difference is not significant. That does not make the shares alike."""
        unproven = (row for row in self.coverage if row.production_share - row.scored_share >= LARGE_EXCESS)
        if row := max((row for row in unproven if not row.differs), key=lambda row: row.production_share, default=None):
            yield (
                f"{row.production_share:.0%} of production falls under {subgroup_in_words(row.attribute, row.value)}, "
                f"and {row.scored_share:.0%} of the test set. With {self.facts.groups:,} scored groups "
                "that may be chance, so mAP is not reweighted for it."
            )

    def _preprocessing_swap(self, models: list[Run]) -> tuple[Run, Run] | None:
        uniform = {as_native(run.key): run.map or 0.0 for run in models if run.key.preprocessing == "uniform"}
        both = [run for run in models if run.key in uniform]
        return _first_swap(both, lambda a, b: uniform[a.key] < uniform[b.key] and (a.map or 0.0) > (b.map or 0.0))

    def _working_models(self) -> list[Run]:
        return [run for run in self.runs if run.kind == "model" and run.map is not None and not is_near_zero(run.map)]

    def _dataset_remarks(self) -> Iterator[str]:
        models = self._working_models()
        small = [run for run in models if run.warning("small_sample") is not None]
        if biases := [run.map - run.map_corrected for run in small if run.map and run.map_corrected is not None]:
            yield (
                f"mAP on {self.facts.images:,} images is {'up to' if len(set(map(points, biases))) > 1 else 'about'} "
                f"{points(max(biases))} points too high. Expected mAP allows for that."
            )
        rivals = (run for run in models if run.key.model != models[0].key.model)
        if rival := next((run for run in rivals if self._differences.are_tied(run.key, models[0].key)), None):
            yield f"The top is a tie: {self.name(models[0])} cannot be told apart from {self.name(rival)}."
        if (audit := self.facts.audit) and (found := describe_faults(audit.faults, audit.fault_files)):
            yield f"Label faults: {'; '.join(found)}."

    def _dataset_warnings(self) -> Iterator[str]:
        if swap := self._preprocessing_swap(self._working_models()):
            yield (
                f"Preprocessing changes the ranking: {swap[0].key.model} beats {swap[1].key.model} "
                "under native, but not under uniform."
            )
        for hardware, speeds in self.speeds.items():
            if len(speeds.runs) > 1 and not speeds.is_head_to_head:
                yield f"Runs on {hardware} were not all timed head to head, so close latencies may swap on another try."
        groups, whole = self.facts.groups, self.facts.audit.groups if self.facts.audit else 0
        if FEWEST_GROUPS <= groups < FEW_GROUPS <= whole and self.facts.split != "all":
            yield f"Only {groups} of {whole:,} groups are scored, so intervals are wide. Try `split: {{folds: 5}}`."
        if self.facts.split_without_groups:
            yield "The split keeps only near-duplicates together, so frames of one clip may cross it. Set `group_by`."

    def warnings(self) -> list[ShownWarning]:
        """The most serious come first."""
        hard = BlindSpots(COLLAPSED, self._results, self.runs).hard
        of_runs = list(run_warnings(self.runs, self._results.subgroups, hard, self.name))
        return [
            *(warning for kind, warning in of_runs if kind in GRAVE),
            *map(ShownWarning, [*self.facts.notes, *self.hard]),
            *(warning for kind, warning in of_runs if kind not in GRAVE),
            *map(ShownWarning, self._dataset_warnings()),
            *(ShownWarning(text, is_urgent=False) for text in self._dataset_remarks()),
        ]
