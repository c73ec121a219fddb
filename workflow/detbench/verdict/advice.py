"""The answer to "which model should I ship?", in plain sentences. Every place that shows it takes it from here."""

from collections.abc import Iterator
from dataclasses import dataclass

from detbench.base.errors import examples
from detbench.results.glossary import in_subgroup
from detbench.results.keys import varying
from detbench.results.requirements import CHECKS
from detbench.results.rows import Run, VerdictRow
from detbench.results.tables import DescribedTables, Tables
from detbench.results.wording import (
    listed,
    map_in_words,
    millis,
    points,
    points_with_interval,
    production_map,
    sentence,
    times_as_long,
)
from detbench.verdict.causes import Cause, lack, main_cause, main_row, next_step
from detbench.verdict.checks.blind_spots import COLLAPSED, blind_spots
from detbench.verdict.checks.stated import NEEDS_WEIGHTS
from detbench.verdict.checks.trust import UNFINISHED
from detbench.verdict.choice import choose
from detbench.verdict.differences import Differences, most_accurate
from detbench.verdict.row_words import in_a_line, requirement_in_words, status_of
from detbench.verdict.speeds import Speeds, speeds_by_hardware

MOST_LOSERS, MOST_WAIVERS = 20, 2
NO_EVIDENCE, NONE = "Not enough evidence to ship", "Ship none"
BUILT_IN = (UNFINISHED.requirement, "measured", *CHECKS)


@dataclass(frozen=True)
class Advice:
    """`run` is the recommended one or else the nearest. `hardware` is None where nothing ran on any.

    `verdict` is the `headline` with its `reason`: the main cause, and the next step. `rows` are the run's stated
    requirements, and the built-in checks that it did not plainly pass. `losers` say why each more accurate or faster
    run lost.
    """

    hardware: str | None
    run: Run
    headline: str
    reason: str
    verdict: str
    rows: list[VerdictRow]
    losers: list[str]

    @property
    def stated(self) -> list[str]:
        return list(map(in_a_line, self.rows))

    @property
    def lines(self) -> list[str]:
        """For a place that has neither the run's figures nor its warnings in view."""
        return [*_figures(self.run), *self.stated, *left_unjudged(self.run, self.run.key.model)]


def _figures(run: Run) -> Iterator[str]:
    if run.recommended:
        production = f" Its expected mAP in production is {production_map(run)}." if production_map(run) else ""
        yield f"It has an mAP of {map_in_words(run)}.{production} Its p95 latency is {millis(run.judged_p95_ms)} ms."


def left_unjudged(run: Run, name: str) -> list[str]:
    return [f"For {name}, {warning.text}." for warning in run.warnings if warning.kind == "boxes_only"]


def _conditions(run: Run, rows: list[VerdictRow]) -> Iterator[Cause]:
    """What a run's pass must not hide."""
    if run.warning("unknown_training"):
        yield Cause("its training data is unknown", "set `trained_on` to rule out a leak")
    if waived := [requirement_in_words(row) for row in rows if row.waived]:
        names = listed(waived) if len(waived) <= MOST_WAIVERS else f"{len(waived)} checks"
        yield Cause(f"{names} {'is' if len(waived) == 1 else 'are'} waived", "")
    if run.warning("boxes_only"):
        yield Cause("only its boxes were judged", "set the dataset's `task` to judge the rest")


def _distance_from_passing(run: Run, rows: list[VerdictRow]) -> tuple[float, ...]:
    failed = [row for row in rows if row.verdict == "fail"]
    shortfall = sum(abs(row.value / row.limit - 1) if row.value is not None and row.limit else 1 for row in failed)
    built_in = sum(row.requirement in BUILT_IN for row in failed)
    return run.map is None, built_in, len(failed), shortfall, -(run.map or 0.0)


class _Adviser:
    """For one hardware entry. `runs` are its own, and the predictions files, which belong to none."""

    def __init__(
        self, tables: DescribedTables, runs: list[Run], axes: list[str], speeds: Speeds | None, differences: Differences
    ) -> None:
        self._rows, self._about, self._runs, self._axes = tables.verdicts, tables.about, runs, axes
        self._speeds, self._differences, self._stated = speeds, differences, tables.about.requirements
        self._timed = {run.key: run for run in speeds.runs} if speeds else {}
        self._choice = speeds and choose(speeds, self._rows, self._stated)
        self._baselines = [run for run in tables.comparison if run.kind == "baseline"]

    def _name(self, run: Run) -> str:
        return run.key.name(self._axes)

    def _why_it_won(self, run: Run) -> str:
        passing = [other for other in self._runs if other.verdict == "pass"]
        rivals = [other for other in passing if other.key in self._timed and other is not run]
        that_passes = "run that passes" if len(passing) == len(rivals) + 1 else "timed run that passes"
        if not rivals:
            return "passes" if len(self._runs) == 1 else f"is the only {that_passes}"
        better = [other for other in rivals if round(other.map or 0.0, 4) > round(run.map or 0.0, 4)]
        faster = {other.key for other in rivals if self._timed[other.key].ms < self._timed[run.key].ms}
        if self._stated.prefer == "fastest":
            return f"is about as fast as the fastest {that_passes}" if faster else f"is the fastest {that_passes}"
        if better:
            gain = "" if any(other.key in faster for other in better) else ", and faster"
            return f"is within a point of the most accurate {that_passes}{gain}"
        return f"is the most accurate {that_passes}"

    def _answer(self, run: Run) -> tuple[str, Cause]:
        name, rows = self._name(run), self._rows[run.key]
        conditions = list(_conditions(run, rows))
        caveats = listed([condition.text for condition in conditions])
        if run.recommended:
            step = next((own.step for own in conditions if own.step), "see `detbench ship` to deploy it")
            return f"Ship {name}", Cause(f"it {self._why_it_won(run)}{f', but {caveats}' if caveats else ''}", step)
        if self._choice and (awaited := self._choice.awaited):
            rival = next(other for other in self._runs if other.key == awaited.key)
            row, lead = main_row(self._rows[rival.key]), points(awaited.map - self._choice.run.map)
            text = f"{name} passes, but {self._name(rival)} scores {lead} points higher and {lack(row, rival)}"
            return NO_EVIDENCE, Cause(text, next_step(row, rival, self._about))
        if run.verdict == "pass":
            text = f"{name} passes, but {listed(['it was not timed', *(own.text for own in conditions)])}"
            return NO_EVIDENCE, Cause(text, "time it" if run.key.format else NEEDS_WEIGHTS)
        tried = [other for other in self._runs if other.status != "skipped" and other.key.hardware == run.key.hardware]
        subject = f"the nearest run, {name}," if len(tried) > 1 else name
        cause = main_cause(subject, run, rows, self._baselines, self._about)
        return NONE if run.verdict == "fail" else NO_EVIDENCE, cause

    def _trade(self, chosen: Run, best: Run) -> Iterator[str]:
        """What the recommended run gains and loses beside the most accurate one that was timed."""
        if self._speeds and round(best.map or 0.0, 4) > round(chosen.map or 0.0, 4):
            speed_up, low, high = self._speeds.ratio(self._timed[best.key], self._timed[chosen.key])
            speed = f"{speed_up:.2f} times as fast" + (f" ({low:.2f} to {high:.2f})" if low < high else "")
            loss = points_with_interval(*self._differences.between(best.key, chosen.key))
            yield f"Beside {self._name(best)}, {self._name(chosen)} is {speed} and loses {loss} points."

    def _why_it_lost(self, run: Run, chosen: Run, claims: str) -> str:
        if run.verdict != "pass":
            return f"is {claims}, but {lack(main_row(self._rows[run.key]), run)}"
        if not (self._speeds and run.key in self._timed and chosen.key in self._timed):
            return f"is {claims}, but was not timed"
        own, best = self._timed[run.key], self._timed[chosen.key]
        if round(own.map, 4) > round(best.map, 4):
            gain = points_with_interval(*self._differences.between(run.key, chosen.key))
            return f"scores {gain} points higher, but takes {times_as_long(self._speeds.ratio(own, best))}"
        if self._speeds.is_faster(own, best):
            loss = points_with_interval(*self._differences.between(chosen.key, run.key))
            return f"is faster, but scores {loss} points lower"
        return "is not clearly faster, and scores no higher"

    def _losers(self, chosen: Run) -> Iterator[str]:
        best = most_accurate((run for run in self._runs if run.key in self._timed), self._stated.allow)
        trade = list(self._trade(chosen, best)) if best and chosen.recommended else []
        for run in self._runs:
            is_timed = run.key in self._timed and chosen.key in self._timed
            merits = {
                "more accurate": round(run.map or 0.0, 4) > round(chosen.map or 0.0, 4),
                "faster": is_timed and self._timed[run.key].ms < self._timed[chosen.key].ms,
            }
            claims = " and ".join(merit for merit, holds in merits.items() if holds)
            if claims and not (trade and run is best and run.verdict == "pass"):
                yield f"{self._name(run)} {self._why_it_lost(run, chosen, claims)}."
            yield from trade if run is best else ()

    def advise(self, hardware: str | None) -> Advice:
        own = [run for run in self._runs if run.key.hardware == hardware]
        nearest = min(own, key=lambda run: _distance_from_passing(run, self._rows[run.key]))
        run = next((run for run in own if self._choice and run.key == self._choice.run.key), nearest)
        rows, losers = list[VerdictRow](), list[str]()
        if UNFINISHED in self._rows[run.key]:
            headline, cause = NO_EVIDENCE, Cause(UNFINISHED.note, UNFINISHED.remedy or "")
        else:
            (headline, cause), losers = self._answer(run), list(self._losers(run))
            if run.status != "skipped":
                rows = [
                    row
                    for row in self._rows[run.key]
                    if row.requirement not in BUILT_IN or status_of(row, run) != "pass"
                ]
        if len(losers) > MOST_LOSERS:
            losers[MOST_LOSERS:] = [f"The table `verdicts` gives the reasons for {len(losers) - MOST_LOSERS} more."]
        text, step = f"{cause.text}.", sentence(cause.step)
        reason = text if text.startswith(f"{self._name(run)} ") else sentence(text)
        return Advice(hardware, run, headline, f"{reason} {step}", f"{headline}: {text} {step}", rows, losers)


def advice_on(tables: DescribedTables, dataset: str) -> list[Advice]:
    """One for each hardware entry. The runs must have been judged."""
    runs = [run for run in tables.comparison if run.key.dataset == dataset]
    axes = [axis for axis in varying([run.key for run in runs]) if axis != "hardware"]
    models, differences = [run for run in runs if run.verdict], Differences(tables.pairwise)
    speeds = speeds_by_hardware(runs, tables.pairwise)
    entries = {run.key.hardware for run in models}
    advice = []
    for hardware in sorted(entries - {None} or entries, key=str):
        own = [run for run in models if run.key.hardware in (hardware, None)]
        advice.append(_Adviser(tables, own, axes, speeds.get(hardware), differences).advise(hardware))
    return advice


def hard_for_every_model(tables: Tables, dataset: str) -> Iterator[str]:
    for spots in blind_spots(tables, [run for run in tables.comparison if run.key.dataset == dataset]):
        if spots.hard:
            what = "keeps under half of its mAP" if spots.check is COLLAPSED else "almost never finds"
            words = in_subgroup if spots.check is COLLAPSED else str
            parts = examples([f"{words(name)} (at best {best:.0%})" for name, best in spots.hard.items()])
            yield f"Every model {what} {parts}. Only a run that is clearly weaker than the best fails for it."
