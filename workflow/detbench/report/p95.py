"""A run's p95 and its interval, from all that timed it. Other load can only have slowed it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, nctdtrit, ndtri

from detbench.measure.steps import Timing
from detbench.report.rows import Run

FEWEST_FOR_P95 = 3


class Times(NamedTuple):
    """Of one process. Other load made them `is_busy`. That or drift made them `is_disturbed`."""

    ms: NDArray[np.float64]
    is_busy: bool = False
    is_disturbed: bool = False

    @classmethod
    def of(cls, timing: Timing) -> "Times":
        return cls(np.array([sample.total_ms for sample in timing.samples]), timing.is_busy, timing.is_disturbed)


def _p95(ms: NDArray[np.float64]) -> float:
    return float(np.percentile(ms, 95))


def _normal_ceiling(ms: NDArray[np.float64]) -> float:
    """The upper 97.5% bound on the p95, if the times are normally distributed."""
    root = np.sqrt(len(ms))
    return float(ms.mean() + nctdtrit(len(ms) - 1, ndtri(0.95) * root, 0.975) / root * ms.std(ddof=1))


def _interval(processes: Sequence[Times]) -> tuple[float, float]:
    """Between two order statistics. Under 72 iterations, even the slowest may lie below the true p95.

    Iterations of one process are alike, so it must also hold what each process gave.
    """
    ordered, each = np.sort(np.concatenate([one.ms for one in processes])), [_p95(one.ms) for one in processes]
    if (count := len(ordered)) < FEWEST_FOR_P95:
        return 0.0, np.inf
    low, high = np.searchsorted(bdtr(np.arange(count + 1), count, 0.95), (0.025, 0.975))
    ceiling = float(ordered[high] if high < count else max(ordered[-1], _normal_ceiling(ordered)))
    return min(float(ordered[low - 1]), *each), max(ceiling, *each)


def set_p95(run: Run, own: Sequence[Times], turns: Sequence[Times] = ()) -> None:
    """Busy times bound it from above only where there are no others, and disturbed ones never show that it is high."""
    kinds = [list(kind) for kind in (own, turns) if kind]
    counted = [quiet for kind in kinds if (quiet := [one for one in kind if not one.is_busy])]
    judged = counted or [min(kinds, key=lambda kind: _interval(kind)[1])]
    lows, highs = zip(*map(_interval, judged), strict=True)
    fastest = [float(one.ms.min()) for one in (*own, *turns) if one.is_disturbed]
    run.judged_p95_ms, run.timing_disturbed = _p95(np.concatenate([one.ms for one in judged[0]])), bool(fastest)
    if np.isfinite(max(highs)):
        run.total_p95_ms_low = 0.0 if all(one.is_disturbed for one in own) else min([*lows, *fastest])
        run.total_p95_ms_high = max(highs)
