"""The answer to "which model should I ship?", in plain sentences. Every place that shows it takes it from here."""

from collections.abc import Iterator
from dataclasses import dataclass

from detbench.base.errors import examples
from detbench.report.differences import Differences
from detbench.report.judging.blind_spots import COLLAPSED, blind_spots
from detbench.report.judging.bounds import worst
from detbench.report.judging.requirements import CHECKS
from detbench.report.rows import Run, VerdictRow
from detbench.report.run_key import varying
from detbench.report.speeds import Speeds, speeds_by_hardware
from detbench.report.tables import Tables
from detbench.report.wording import map_in_words, millis, points_with_interval, production_map, times_as_long

MOST_LOSERS = 20
BUILT_IN = ("measured", *CHECKS)


@dataclass(frozen=True)
class Advice:
    """`run` is the recommended one or else the nearest, and `stated` how it does on the other requirements.

    `losers` say why each more accurate or faster run lost. `hardware` is None where nothing ran on any.
    """

    hardware: str | None
    run: Run
    verdict: str
    stated: list[str]
    losers: list[str]

    @property
    def lines(self) -> list[str]:
        return [*self.stated, *self.losers]


def finding(row: VerdictRow) -> str:
    return row.note.rstrip(".") + (f" ({row.remedy})" if row.remedy else "")


def in_a_line(row: VerdictRow) -> str:
    return f"{'Waived' if row.waived else row.verdict.capitalize()}, `{row.requirement}`: {finding(row)}."


def _lacks(rows: list[VerdictRow]) -> str:
    """What fails or, if nothing does, what is unsure."""
    verdict = worst(row.verdict for row in rows)
    lacking = [row for row in rows if row.verdict == verdict]
    names = " and ".join(f"`{row.requirement}`" for row in lacking)
    return f"{'fails' if verdict == 'fail' else 'is unsure on'} {names}: {'; '.join(map(finding, lacking))}"


def _distance_from_passing(run: Run, rows: list[VerdictRow]) -> tuple[float, ...]:
    failed = [row for row in rows if row.verdict == "fail"]
    shortfall = sum(abs(row.value / row.limit - 1) if row.value is not None and row.limit else 1 for row in failed)
    built_in = sum(row.requirement in BUILT_IN for row in failed)
    return run.map is None, built_in, len(failed), shortfall, -(run.map or 0.0)


class _Adviser:
    """For one hardware entry. `runs` are its own, and the predictions files, which belong to none."""

    def __init__(self, tables: Tables, runs: list[Run], axes: list[str], speeds: Speeds | None) -> None:
        self._rows, self._runs, self._axes, self._speeds = tables.verdicts, runs, axes, speeds
        self._timed = {run.key: run for run in speeds.runs} if speeds else {}

    def _name(self, run: Run) -> str:
        return run.key.name(self._axes)

    def _conditions(self, run: Run) -> str:
        """What the verdict's own sentence must not leave out."""
        unknown = ", if it never saw these images (its training data is unknown: set `trained_on`)"
        waivers = [f"`{row.requirement}` waived ({row.note})" for row in self._rows[run.key] if row.waived]
        return unknown * bool(run.warning("unknown_training")) + (f", with {' and '.join(waivers)}" if waivers else "")

    def _verdict(self, run: Run) -> str:
        name, rows = self._name(run), self._rows[run.key]
        if run.recommended:
            passing = [other for other in self._runs if other.verdict == "pass" and other.key in self._timed]
            if len(passing) == 1:
                why = "the only timed run that passes"
            elif any(round(other.map or 0.0, 4) > round(run.map or 0.0, 4) for other in passing):
                why = "the fastest of the runs that pass and tie with the most accurate"
            else:
                why = "the most accurate run that passes"
            figures = f"Its mAP is {map_in_words(run)}. Its p95 is {millis(run.total_p95_ms)} ms."
            if run.production_map is not None:
                figures += f" On production's mix, expect an mAP of {production_map(run)}."
            return f"Ship {name}{self._conditions(run)}. It is {why}. {figures}"
        if run.verdict == "pass":
            return f"Ship none yet. {name} passes{self._conditions(run)}, but it was not timed."
        return f"Ship none{' yet' * (run.verdict == 'unsure')}. The nearest is {name}, which {_lacks(rows)}."

    def _why_it_lost(self, run: Run, chosen: Run, differences: Differences) -> str:
        if run.verdict != "pass":
            return _lacks(self._rows[run.key])
        if not (self._speeds and run.key in self._timed):
            return "was not timed"
        difference = f"{points_with_interval(*differences.between(run.key, chosen.key), sign='+')} points"
        own, best = self._timed[run.key], self._timed[chosen.key]
        time = times_as_long(self._speeds.ratio(own, best))
        if not differences.are_tied(run.key, chosen.key):
            return f"scores lower, by {difference}" if own.map < best.map else f"takes {time}"
        if own.map > best.map:
            return f"not clearly so, at {difference}, and it takes {time}"
        if self._speeds.is_faster(own, best):
            return "scores clearly below the most accurate run that passes"
        return f"not clearly so, at {time}, and it scores lower"

    def _losers(self, chosen: Run, differences: Differences) -> Iterator[str]:
        for run in self._runs:
            is_timed = run.key in self._timed and chosen.key in self._timed
            merits = {
                "more accurate": round(run.map or 0.0, 4) > round(chosen.map or 0.0, 4),
                "faster": is_timed and self._timed[run.key].ms < self._timed[chosen.key].ms,
            }
            if claims := " and ".join(merit for merit, holds in merits.items() if holds):
                yield f"{self._name(run)} is {claims}, but {self._why_it_lost(run, chosen, differences)}."

    def advise(self, hardware: str | None, differences: Differences) -> Advice:
        own = [run for run in self._runs if run.key.hardware == hardware]
        nearest = min(own, key=lambda run: _distance_from_passing(run, self._rows[run.key]))
        run = next((run for run in own if run.recommended), nearest)
        rows = [row for row in self._rows[run.key] if row.requirement not in BUILT_IN or row.verdict == "unsure"]
        losers = list(self._losers(run, differences))
        if len(losers) > MOST_LOSERS:
            losers[MOST_LOSERS:] = [f"The table `verdicts` gives the reasons for {len(losers) - MOST_LOSERS} more."]
        stated = [in_a_line(row) for row in rows if row.verdict == "pass" or row.verdict != run.verdict]
        return Advice(hardware, run, self._verdict(run), stated, losers)


def advice_on(tables: Tables, dataset: str) -> list[Advice]:
    """One for each hardware entry. The runs must have been judged."""
    runs = [run for run in tables.comparison if run.key.dataset == dataset]
    axes = [axis for axis in varying([run.key for run in runs]) if axis != "hardware"]
    models, differences = [run for run in runs if run.verdict], Differences(tables.pairwise)
    speeds = speeds_by_hardware(runs, tables.pairwise)
    entries = {run.key.hardware for run in models}
    advice = []
    for hardware in sorted(entries - {None} or entries, key=str):
        own = [run for run in models if run.key.hardware in (hardware, None)]
        advice.append(_Adviser(tables, own, axes, speeds.get(hardware)).advise(hardware, differences))
    return advice


def hard_for_every_model(tables: Tables, dataset: str) -> Iterator[str]:
    for spots in blind_spots(tables, [run for run in tables.comparison if run.key.dataset == dataset]):
        if spots.hard:
            what = "keeps under half of its mAP where" if spots.check is COLLAPSED else "almost never finds"
            parts = examples([f"{name} (at best {best:.0%})" for name, best in spots.hard.items()])
            yield f"Every model {what} {parts}. That alone fails none of the runs that hold up best."
