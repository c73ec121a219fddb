"""Step: one run's mAP with the scored images weighted to production's mix."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detbench.data.dataset import Dataset
from detbench.production.steps import COVERAGE
from detbench.scoring.intervals import Resampling, interval_of
from detbench.scoring.loading import match_run
from detbench.scoring.matching import Matches
from detbench.scoring.results import Reweighted
from detbench.scoring.steps import ProductionSettings, Resamples
from detbench.scoring.weighted import mean_over_classes, weighted_ap

# The scorer counts an image up to 255 times, and a resample may draw its group several times.
MOST_COPIES = 32


def as_copies(weights: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Whole numbers in the same proportions. What one image loses by rounding, the next of its weight gains."""
    if not np.ptp(weights):
        return np.ones(len(weights), np.uint8)
    order, copies = np.argsort(weights, kind="stable"), np.empty(len(weights), np.uint8)
    copies[order] = np.diff(np.cumsum(weights[order] * (MOST_COPIES / weights.max())).round(), prepend=0)
    return copies


def reweighted(
    matches: Matches, groups: NDArray[np.intp], weights: NDArray[np.float64], resamples: Resamples
) -> Reweighted:
    copies = as_copies(weights)
    matches = matches.on_images(copies > 0)
    if not len(matches.truth_label):
        return Reweighted()
    estimate = Resampling(groups, resamples.count, resamples.seed, copies > 0, copies=copies).estimate(matches)
    return Reweighted(float(mean_over_classes(weighted_ap(matches, copies[None]))[0]), interval_of(estimate))


def run(
    output: Path, settings: ProductionSettings, *, dataset: Path, detections: list[Path], coverage: Path
) -> Reweighted:
    if (weights := COVERAGE.read(coverage).weights) is None:
        return Reweighted()
    data = Dataset.load(dataset).scored()
    matches = match_run(data, detections, settings.classes, settings.max_detections)
    return reweighted(matches, data.group_numbers, np.array(weights), settings.resamples)
