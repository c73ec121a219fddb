"""Holds a figure to a limit by its interval, and says what would settle a doubt."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from detbench.results.about import DatasetFacts
from detbench.results.rows import Doubt, Verdict, VerdictRow
from detbench.scoring.rows import SMALL_DIFFERENCE

SEVERITY: dict[Verdict, int] = {"pass": 0, "unsure": 1, "fail": 2}
MOST_GROWTH = 100
# Equally good models differ by about a point on a few hundred images. Three, or a tenth of the figure, is no chance.
FAR_IN_MARGINS, FAR_AS_A_SHARE = 3, 0.1
STATISTICAL: tuple[Doubt, ...] = ("met", "near_miss")


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=SEVERITY.__getitem__, default="pass")


def has_only_statistical_doubt(rows: Iterable[VerdictRow]) -> bool:
    """What `--allow-unsure` admits."""
    return all(row.verdict == "pass" or row.doubt in STATISTICAL for row in rows)


def small_loss(of: float) -> float:
    """The loss of mAP that makes a tie."""
    return min(SMALL_DIFFERENCE, FAR_AS_A_SHARE * of)


def large_loss(of: float, margin: float = SMALL_DIFFERENCE) -> float:
    """The loss from a mAP or a share beyond which a run has measured far worse."""
    return min(FAR_IN_MARGINS * margin, FAR_AS_A_SHARE * of)


class Figure(NamedTuple):
    """With its 95% interval, if it has one."""

    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def exact(cls, value: float) -> "Figure":
        return cls(value, value, value)

    def at_least(self, limit: float) -> Verdict:
        if self.low is None or self.high is None:
            return "unsure"
        return "pass" if self.low >= limit else "fail" if self.high < limit else "unsure"

    def at_most(self, limit: float) -> Verdict:
        if self.low is None or self.high is None:
            return "unsure"
        return "pass" if self.high <= limit else "fail" if self.low > limit else "unsure"


def doubt_of(shortfall: float, near: float) -> Doubt:
    return "met" if shortfall <= 0 else "near_miss" if shortfall <= near else "far_short"


def more_labels(figure: Figure, limit: float, facts: DatasetFacts, is_ceiling: bool = False) -> str:
    """An interval narrows with the square root of the number of groups."""
    if figure.low is None or figure.high is None:
        return "it needs an interval: label it in at least 3 scored groups, and keep `protocol.resamples` above 1"
    gap = figure.value - limit
    reach = figure.value - figure.low if gap > 0 else figure.high - figure.value
    if reach**2 >= MOST_GROWTH * gap**2:
        return f"settling it takes over {MOST_GROWTH} times the labels, so change the limit or the model"
    more = max(1, math.ceil(facts.groups * ((reach / gap) ** 2 - 1)))
    unit = "images" if facts.groups == facts.images else "groups"
    outlook = ", likely as a fail" if (gap > 0) == is_ceiling else ""
    return f"about {float(f'{more:.2g}'):,.0f} more labelled {unit} would settle it{outlook}"


def unmeasured(requirement: str, limit: float | None, note: str, remedy: str | None = None) -> VerdictRow:
    return VerdictRow(requirement, "unsure", note, limit=limit, remedy=remedy, doubt="not_measured")


def at_least(
    requirement: str, figure: Figure, least: float, note: str, facts: DatasetFacts, subject: str | None = None
) -> VerdictRow:
    """Of a mAP or a share, which more labels would settle."""
    row = VerdictRow(requirement, figure.at_least(least), note, *figure, least, subject)
    if row.verdict != "unsure":
        return row
    return replace(
        row, remedy=more_labels(figure, least, facts), doubt=doubt_of(least - figure.value, large_loss(least))
    )


def at_most(
    requirement: str, figure: Figure, most: float, note: str, facts: DatasetFacts, subject: str | None = None
) -> VerdictRow:
    row = VerdictRow(requirement, figure.at_most(most), note, *figure, most, subject)
    if row.verdict != "unsure":
        return row
    remedy = more_labels(figure, most, facts, is_ceiling=True)
    return replace(row, remedy=remedy, doubt=doubt_of(figure.value - most, FAR_AS_A_SHARE * most))
