"""The Pareto front of one hardware entry, in plain sentences."""

import itertools
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from detbench.base.errors import examples
from detbench.results.keys import RunKey, varying
from detbench.results.wording import millis, points, times_as_long
from detbench.verdict.speeds import Speeds, Timed

MOST_REMARKS = 3


@dataclass(frozen=True)
class Front:
    """`runs` go from the fastest to the most accurate."""

    hardware: str | None
    runs: list[Timed]
    sentences: list[str]


def as_native(key: RunKey) -> RunKey:
    return replace(key, preprocessing="native")


def _figures(run: Timed) -> str:
    return f"{points(run.map)} mAP, {millis(run.ms)} ms" + ("; fails a requirement" if run.fails else "")


class FrontFinder:
    """`axes` tell the dataset's runs apart, and `in_doubt` says whether two runs' mAP cannot be."""

    def __init__(self, speeds: Speeds, axes: list[str], in_doubt: Callable[[RunKey, RunKey], bool]) -> None:
        self._speeds, self._axes, self._in_doubt = speeds, axes, in_doubt

    def _name(self, run: Timed) -> str:
        return run.key.name(self._axes)

    def _names(self, runs: list[Timed]) -> str:
        return examples(list(map(self._name, runs)))

    def _claim(self, step: list[Timed], runs: list[Timed]) -> str:
        """Of a front that has one step."""
        if len(step) > 1:
            return "are equally accurate, and about as fast"
        among = " of the rest" if any(run.fails for run in set(self._speeds.runs) - set(runs)) else ""
        if len(runs) == 1:
            return "is the only run that was timed" if len(self._speeds.runs) == 1 else "is the only run left"
        if all(self._speeds.is_faster(step[0], other) for other in runs if other is not step[0]):
            return f"is both the fastest and the most accurate{among}"
        return f"is the most accurate, and no run{among} is clearly faster"

    def _describe_front(self, steps: list[list[Timed]], runs: list[Timed]) -> Iterator[str]:
        """What all its runs share is said once."""
        front = list(itertools.chain(*steps))
        axes = varying([run.key for run in front])
        common = ", ".join(front[0].key.words(axis for axis in self._axes if axis not in (*axes, "hardware")))
        setting = f", as {common}" if common else ""
        figures = examples([f"{run.key.name(axes)} ({_figures(run)})" for run in front], 8)
        if len(steps) == 1:
            yield f"{figures} {self._claim(front, runs)}{setting}."
            return
        yield f"The Pareto front, fastest first{setting}: {figures}."
        twins = [step for step in steps if len(step) > 1]
        yield from (f"{self._names(step)} are about as fast." for step in twins[-MOST_REMARKS:])
        ties = [(a[0].key, b[0].key) for a, b in itertools.pairwise(steps) if self._in_doubt(a[0].key, b[0].key)]
        for faster, slower in ties[-MOST_REMARKS:]:
            yield f"On this sample, {slower.name(axes)} is not clearly better than the faster {faster.name(axes)}."

    def _as_fast_but_less_accurate(self, front: list[Timed], runs: list[Timed]) -> Iterator[str]:
        """These may show the lower time, so their absence from the front needs its reason."""
        for run in sorted(set(runs) - set(front), key=lambda run: (run.ms, run.id)):
            equals = (best for best in front if best.map > run.map and self._speeds.is_about_as_fast(run, best))
            if best := next(equals, None):
                yield (
                    f"{self._name(run)} is about as fast as {self._name(best)}, and scores lower. "
                    f"It takes {times_as_long(self._speeds.ratio(run, best))}."
                )

    def find(self, unsound: Container[RunKey]) -> Front:
        """`unsound` runs fail a built-in check. A model counts as `native` where that was run and is sound."""
        hardware, timed = (
            self._speeds.runs[0].key.hardware,
            [run for run in self._speeds.runs if run.key not in unsound],
        )
        keys = {run.key for run in timed}
        if not (runs := [run for run in timed if run.key.preprocessing == "native" or as_native(run.key) not in keys]):
            return Front(hardware, [], [])
        steps = self._speeds.front(runs)
        front = list(itertools.chain(*steps))
        left_out = self._names([run for run in self._speeds.runs if run.key in unsound])
        sentences = [f"Left out of the front for failing a built-in check: {left_out}."] if left_out else []
        sentences += self._describe_front(steps, runs)
        sentences += itertools.islice(self._as_fast_but_less_accurate(front, runs), MOST_REMARKS)
        return Front(hardware, front, sentences)
