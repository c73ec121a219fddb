"""What one dataset's results say, and what should warning whoever reads them, in plain sentences."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple, TypeVar, get_args

from detbench.base.errors import examples
from detbench.data.auditing.faults import describe_faults
from detbench.report.front import Front, FrontFinder, as_native
from detbench.results.glossary import run_name
from detbench.results.keys import varying
from detbench.results.requirements import CHECKS
from detbench.results.rows import Run
from detbench.results.store import ResultTables
from detbench.results.wording import interval, period, points, production_map, subgroup_name
from detbench.scoring.rows import RunWarning, WarningKind, is_near_zero
from detbench.scoring.statistics.uncertainty import FEWEST_GROUPS
from detbench.verdict.advice import advice_on, hard_for_every_model
from detbench.verdict.checks.blind_spots import COLLAPSED, BlindSpots
from detbench.verdict.differences import Differences
from detbench.verdict.speeds import Speeds, Timed, speeds_by_hardware

# These are in the verdict already, or ask nothing of the user.
REMARKS: tuple[WarningKind, ...] = ("baseline", "collapsed", "precision", "note")
MOST_OF_A_KIND = 6
FEW_GROUPS = 10
LARGE_EXCESS = 0.2
Keyed = TypeVar("Keyed", Run, Timed)


class ShownWarning(NamedTuple):
    """One that `is_urgent` needs action, or could change the decision."""

    text: str
    is_urgent: bool = True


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

    def when_timed(self) -> Iterator[str]:
        """Timings from before this run began are named, since the machine may have changed."""
        timed = sorted(((run.timed_at, self.name(run)) for run in self.runs if run.timed_at), key=lambda pair: pair[0])
        began = int(self._about.started or 0)
        reused = [f"{name} ({period(moment, moment)})" for moment, name in timed if moment.timestamp() < began]
        if fresh := timed[len(reused) :]:
            yield f"Timed {period(fresh[0][0], fresh[-1][0])}."
        if reused:
            yield f"Timings reused from an earlier run: {examples(reused)}. `--retime` takes them again."

    def audit_sentences(self) -> Iterator[str]:
        if (audit := self.facts.audit) and audit.held_out:
            sharing = audit.held_out_sharing_group
            groups = "" if sharing is None else f", and {sharing:,} share a group with it"
            yield (
                f"Of {audit.held_out:,} held-out images, {audit.held_out_near_duplicates:,} "
                f"have a near-duplicate in train{groups}."
            )

    def leakage_sentences(self) -> Iterator[str]:
        for row in self.leakage:
            if row.gap is None:
                yield f"The leakage gap of {row.model} was not measured: {row.note}"
                continue
            doubt = interval(row.gap_low, row.gap_high) or "too few groups for an interval"
            yield (
                f"{row.model} scores {points(row.map_leaky)} on a split by frame and "
                f"{points(row.map_grouped)} on a split by group: a leakage gap of {points(row.gap)} ({doubt})."
            )

    def _best_of_each_model(self) -> list[Run]:
        scored = [run for run in self.runs if run.kind == "model" and run.map is not None]
        return [run for run in scored if run is next(other for other in scored if other.key.model == run.key.model)]

    def fold_sentences(self) -> Iterator[str]:
        for run in self._best_of_each_model()[:MOST_OF_A_KIND]:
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
        yield from (f"{text[0].upper()}{text[1:]}." for text in [*production.gaps, *production.shifts])
        figures = [
            f"{self.name(run)} {production_map(run)}" for run in self._best_of_each_model() if production_map(run)
        ]
        if figures and production.shifts:
            yield f"mAP to expect on production's mix: {examples(figures, MOST_OF_A_KIND)}."
        yield from self._unproven_shift()
        yield from production.notes

    def _unproven_shift(self) -> Iterator[str]:
        """With few groups, even a large difference is not significant. That does not make the shares alike."""
        unproven = (row for row in self.coverage if row.production_share - row.scored_share >= LARGE_EXCESS)
        if row := max((row for row in unproven if not row.differs), key=lambda row: row.production_share, default=None):
            yield (
                f"{row.production_share:.0%} of production has {subgroup_name(row.attribute, row.value)}, and "
                f"{row.scored_share:.0%} of the test set. With {self.facts.groups:,} scored groups that may be chance, "
                "so mAP is not reweighted for it."
            )

    def _own_warnings(self, run: Run, hard: Container[str]) -> Iterator[RunWarning]:
        """A subgroup that is hard for every model is said to be so once, and not of each run."""
        rows = self._results.subgroups.get(run.key, ())
        flagged = [subgroup_name(row.attribute, row.value) for row in rows if row.collapsed]
        yield from (warning for warning in run.warnings if warning.kind not in ("small_sample", "collapsed"))
        if own := [name for name in flagged if name not in hard]:
            yield RunWarning("collapsed", f"collapses on {examples(own)}")

    def _run_warnings(self) -> Iterator[ShownWarning]:
        """One sentence for each distinct warning, with the runs that it touches."""
        touched: dict[tuple[str, str], list[Run]] = defaultdict(list)
        hard = BlindSpots(COLLAPSED, self._results, self.runs).hard
        for run in self.runs:
            for warning in self._own_warnings(run, hard):
                if run.kind == "model" or warning.kind in ("failed", "skipped", "leak"):
                    touched[warning.kind, warning.in_words].append(run)
        for kind in get_args(WarningKind):
            own = [(text, runs) for (other, text), runs in touched.items() if other == kind]
            prefix, is_urgent = "skipped, as " if kind == "skipped" else "", kind not in REMARKS
            for text, runs in own[:MOST_OF_A_KIND]:
                yield ShownWarning(f"{self._subjects(runs)}: {prefix}{text.rstrip('.')}.", is_urgent)
            if (more := len(own) - MOST_OF_A_KIND) > 0:
                yield ShownWarning(f"The table's notes hold {more} more warnings like the last.", is_urgent)

    def _subjects(self, runs: list[Run]) -> str:
        if len(runs) == len(self.runs) > 1:
            return "Every run"
        if runs[0].status == "skipped":
            formats = ", ".join(dict.fromkeys(run.key.format or "baseline" for run in runs))
            models = dict.fromkeys(run.key.name(["image_size", "tiling"]) for run in runs)
            return f"{examples(list(models))} as {formats}"
        keys = {run.key for run in runs}
        # A model is named alone where all of its comparable runs are touched.
        others = [run for run in self.runs if run.key not in keys]
        partly = {run.key.model for run in others if run.status == "ok" or runs[0].status != "ok"}
        return examples(
            list(dict.fromkeys(self.name(run) if run.key.model in partly else run.key.model for run in runs))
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
                f"{points(max(biases))} points too high. The intervals allow for that."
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
        first, last = map(ShownWarning, [*self.facts.notes, *self.hard]), map(ShownWarning, self._dataset_warnings())
        remarks = (ShownWarning(text, is_urgent=False) for text in self._dataset_remarks())
        return [*first, *self._run_warnings(), *last, *remarks]
