"""Where production's mix of conditions differs from the scored images', and the weights that make up for it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import fisher_exact

from detbench.production.conditions import Attribute
from detbench.production.steps import Share

FALSE_ALARMS = 0.025
SMALLEST_SHIFT, SMALLEST_GAP = 0.05, 0.1
# A condition is rare in the scored images unless it has ENOUGH_IMAGES, or one for each MOST_PER_IMAGE of production.
ENOUGH_IMAGES, MOST_PER_IMAGE, FEWEST_GROUPS, TIMES_AS_COMMON = 10, 0.04, 3, 3
# Production's frames are taken to repeat each other as the scored ones do, but to count for at least this many.
LEAST_OF_PRODUCTION = 30
# A test has little to go on where few groups are scored, but this much of production is a gap whatever it says.
PLAIN_GAP = 0.3
ROUNDS, LARGEST_MISS = 100, 0.05
NO_SUCH_MIX = "no weighting of the test set gives production's mix of {names} at once"


@dataclass(frozen=True)
class Mix:
    """As in `Coverage`."""

    shares: list[Share]
    gaps: list[str]
    shifts: list[str]
    weights: NDArray[np.float64] | None


class _Tally:
    """One attribute's counts. An image with no value counts on neither side."""

    def __init__(self, attribute: Attribute, groups: NDArray[np.intp]) -> None:
        self.attribute = attribute
        self.scored, self.production = (
            Counter(filter(None, attribute.scored)),
            Counter(filter(None, attribute.production)),
        )
        self.values = sorted(self.scored | self.production)
        self.members = {value: np.array([own == value for own in attribute.scored]) for value in self.scored}
        self._groups = groups
        sizes = np.bincount(groups[np.array(list(map(bool, attribute.scored)))])
        self._independent = round(float(sizes.sum() ** 2 / (sizes**2).sum()))

    def shares(self, *values: str) -> tuple[float, float]:
        """Of production, and of the scored images."""
        production, scored = (
            sum(side[value] for value in values) / side.total() for side in (self.production, self.scored)
        )
        return production, scored

    def excess(self, value: str) -> float:
        production, scored = self.shares(value)
        return production - scored

    def chance(self, *values: str) -> float:
        """That the scored groups, had they been drawn from production, would differ from it as much."""
        frames, scored = self.production.total(), self._independent
        production = min(frames, max(LEAST_OF_PRODUCTION, round(frames * scored / self.scored.total())))
        counts = zip(self.shares(*values), (production, scored), strict=True)
        table = [[round(share * count), count - round(share * count)] for share, count in counts]
        return float(fisher_exact(table).pvalue)

    def _is_rare(self, value: str) -> bool:
        production, scored = self.shares(value)
        needed = min(ENOUGH_IMAGES, production / MOST_PER_IMAGE)
        is_thin = self.scored[value] < needed or len(set(self._groups[self.members.get(value, [])])) < FEWEST_GROUPS
        return is_thin and production > TIMES_AS_COMMON * scored

    def lacking(self, level: float) -> list[str]:
        """The values that too few scored images have, if together they are much of production."""
        rare = list(filter(self._is_rare, self.values))
        share = self.shares(*rare)[0]
        is_sure = share >= PLAIN_GAP or self.attribute.allows_for_chance or self.chance(*rare) < level
        return rare if share >= SMALLEST_GAP and is_sure else []

    def differing(self, level: float) -> list[str]:
        far = (value for value in self.values if abs(self.excess(value)) >= SMALLEST_SHIFT)
        return [value for value in far if self.chance(value) < level]

    def sentence(self, values: list[str]) -> str:
        """Of the value that production has most in excess."""
        value = max(values, key=self.excess)
        production, scored = self.shares(value)
        return f"{production:.0%} of production {self.attribute.in_words(value)}, and {scored:.0%} of the test set"


def _fit(tally: _Tally, weights: NDArray[np.float64]) -> float:
    """Scale the weights to production's shares of one attribute. Gives the largest share by which they missed."""
    held = {value: weights[members].sum() for value, members in tally.members.items()}
    total, wanted = sum(held.values()), sum(tally.production[value] for value in held)
    if not (total and wanted):
        return 1.0
    for value, members in tally.members.items():
        weights[members] *= tally.production[value] / wanted * total / (held[value] or 1)
    return max(abs(tally.production[value] / wanted - held[value] / total) for value in held)


def _raked(tallies: list[_Tally], images: int) -> NDArray[np.float64] | None:
    """Iterative proportional fitting. None where no weights give every attribute's shares."""
    weights, miss = np.ones(images), 0.0
    for _ in range(ROUNDS):
        miss = max([_fit(tally, weights) for tally in tallies], default=0.0)
    return weights / weights.mean() if miss <= LARGEST_MISS and weights.any() else None


def _weights(shifted: list[Attribute], every: list[Attribute], groups: NDArray[np.intp]) -> NDArray[np.float64] | None:
    """Only attributes that differ are weighted, as the rest would add noise.

    Those seldom catch all of a shift, so the catch-all joins them wherever it can be fitted too.
    """
    names = {attribute.name for attribute in shifted}
    joining = [attribute for attribute in every if attribute.is_catch_all and names and attribute.name not in names]
    fits = (_raked([_Tally(one.finer(), groups) for one in own], len(groups)) for own in (shifted + joining, shifted))
    return next((weights for weights in fits if weights is not None), None)


def compare_mixes(attributes: list[Attribute], groups: NDArray[np.intp]) -> Mix:
    """`groups` numbers each scored image's."""
    tallies = [_Tally(attribute, groups) for attribute in attributes]
    level = FALSE_ALARMS / sum(len(tally.values) for tally in tallies)
    shares, gaps, shifted = [], [], {}
    for tally in tallies:
        lacking, differing = tally.lacking(level), tally.differing(level)
        shares += [
            Share(
                tally.attribute.name,
                value,
                *tally.shares(value),
                tally.production[value],
                tally.scored[value],
                differs=value in differing or value in lacking,
                covered=value not in lacking,
            )
            for value in tally.values
        ]
        if lacking:
            gaps.append(tally.sentence(lacking))
        elif differing:
            shifted[tally] = tally.sentence(tally.values)
    weights = None if gaps else _weights([tally.attribute for tally in shifted], attributes, groups)
    if weights is None and not gaps:
        gaps.append(NO_SUCH_MIX.format(names=" and ".join(tally.attribute.name for tally in shifted)))
    return Mix(shares, gaps, list(shifted.values()), weights)
