"""How figures are written for people. mAP is in points."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detbench.results.rows import Run

_BOX_MAP = {"box_map": "box mAP"}
# For each task, the figures that stand beside its mAP, with their headings.
BESIDE_MAP = {"detect": {}, "segment": _BOX_MAP, "pose": _BOX_MAP, "obb": _BOX_MAP | {"probiou_map": "ProbIoU mAP"}}


def overlap_name(task: str | None) -> str:
    return "OKS" if task == "pose" else "IoU"


def points(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{100 * value:{sign}.1f}"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{points(low)} to {points(high)}"


def millis(value: float | None) -> str:
    return "" if value is None else f"{value:.{2 if value < 10 else 1 if value < 1000 else 0}f}"


def period(first: datetime, last: datetime) -> str:
    return " to ".join(dict.fromkeys(f"{moment:%Y-%m-%d %H:%M}" for moment in (first, last))) + " UTC"


def _with_interval(value: str, low: str, high: str) -> str:
    return f"{value} ({low} to {high})" if low and high else value


def points_with_interval(value: float | None, low: float | None, high: float | None, sign: str = "") -> str:
    return _with_interval(points(value, sign), points(low, sign), points(high, sign))


def millis_with_interval(value: float, low: float | None, high: float | None) -> str:
    """A disturbed timing has no lower bound."""
    return _with_interval(f"{millis(value)} ms", "up" if low == 0 else millis(low), millis(high))


def share_with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return _with_interval(*("" if share is None else f"{share:.0%}" for share in (value, low, high)))


def bias_with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return _with_interval(*("" if share is None else f"{share:+.0%}" for share in (value, low, high)))


def rate_with_interval(value: float | None, low: float | None = None, high: float | None = None) -> str:
    """Of a count for each image."""
    return _with_interval(
        *("" if rate is None else f"{rate:.{3 if 0 < rate < 0.1 else 2}f}" for rate in (value, low, high))
    )


def times_as_long(ratio: tuple[float, float, float]) -> str:
    value, low, high = ratio
    return f"{value:.2f} times as long" + (f" ({low:.2f} to {high:.2f})" if low < high else "")


def expected_map(run: "Run") -> str:
    return points_with_interval(run.map_corrected, run.map_low, run.map_high)


def production_map(run: "Run") -> str:
    """The figure to expect where there is one, as in `expected_map`."""
    interval = run.production_map_corrected, run.production_map_low, run.production_map_high
    return points_with_interval(*interval) or points(run.production_map)


def map_in_words(run: "Run") -> str:
    here = f"{points(run.map)} on these {run.images or 0:,} images"
    return f"{here}, and an expected mAP of {expected_map(run)}" if expected_map(run) else f"{here}, with no interval"


def subgroup_name(attribute: str, value: str) -> str:
    return f"{attribute} = {value}"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' if number != 1 else ''}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(text: str) -> str:
    """Not for a text that starts with a user's name."""
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
