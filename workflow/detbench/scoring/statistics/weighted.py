"""AP with each image counted a given number of times: a resample without matching again."""

import numpy as np
from numpy.typing import NDArray

from detbench.base.compiling import is_worth_compiling
from detbench.scoring.coco.matching import Matches
from detbench.scoring.statistics.weighted_arrays import ap_by_arrays

# Over a whole score's resamples, one hit costs the arrays as much as this many steps of a Python loop, and more with
# every few images.
STEPS_A_HIT, IMAGES_A_STEP = 400, 10


def weighted_ap(matches: Matches, weights: NDArray) -> NDArray[np.float64]:
    """Resamples x classes, from weights of resamples x images. NaN where a resample has no box of a class.

    Both ways give the same bits. A small dataset thus never waits for Numba, which compiles for seconds at first use.
    """
    steps = int(np.count_nonzero(matches.hit)) * (STEPS_A_HIT + weights.shape[1] // IMAGES_A_STEP)
    if not is_worth_compiling(steps, f"{__name__}_loop"):
        return ap_by_arrays(matches, weights)
    from detbench.scoring.statistics.weighted_loop import ap_by_loop

    return ap_by_loop(matches, weights)


def mean_over_classes(ap: NDArray[np.float64]) -> NDArray[np.float64]:
    present = (~np.isnan(ap)).sum(axis=-1)
    return np.nansum(ap, axis=-1) / np.where(present, present, np.nan)
