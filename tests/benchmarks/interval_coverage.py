"""How often the 95% intervals hold a population's own mAP, and how often random subgroups are flagged."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from processes import Targets, data_folder

from detbench.scoring.coco.matching import Matcher
from detbench.scoring.coco.metrics import mean_ap
from detbench.scoring.predictions.form import Form
from detbench.scoring.predictions.reading import read_predictions
from detbench.scoring.predictions.truth_file import read_truth
from detbench.scoring.statistics.intervals import FEW_GROUPS, Resampling
from detbench.scoring.statistics.subgroups import Subgroups
from detbench.scoring.statistics.uncertainty import paired_half_width

sys.path.append(str(Path(__file__).parent.parent))
from scenes import clips, repeated

TRIALS, RESAMPLES = 200, 300
targets = Targets()


class Population:
    def __init__(self, name, truth, group, detectors, classes):
        self.name, self.truth, self.detectors, self.classes = name, truth, detectors, classes
        self.members = np.split(np.arange(len(group)), np.flatnonzero(np.diff(group)) + 1)
        self.true_maps = [mean_ap(Matcher(truth, found, classes, 100).match_area()) for found in detectors.values()]

    def sample(self, size, random):
        """Groups drawn with replacement: truth, each detector's boxes, and each image's group."""
        drawn = [self.members[index] for index in random.integers(len(self.members), size=size)]
        images, groups = np.concatenate(drawn), np.repeat(np.arange(size), list(map(len, drawn)))
        return repeated(self.truth, images), [repeated(found, images) for found in self.detectors.values()], groups

    def _interval_trial(self, size, trial):
        truth, detectors, groups = self.sample(size, np.random.default_rng([2026, size, trial]))
        resampling, rows, estimates = Resampling(groups, RESAMPLES, trial), [], []
        for found, true_map in zip(detectors, self.true_maps, strict=True):
            matches = Matcher(truth, found, self.classes, 100).match_area()
            estimates.append(estimate := resampling.estimate(matches))
            low, high = np.percentile(estimate.replicates, [2.5, 97.5])
            covered = (estimate.low <= true_map <= estimate.high, low <= true_map <= high)
            rows.append(
                (
                    mean_ap(matches) - true_map,
                    estimate.corrected - true_map,
                    *covered,
                    estimate.high - estimate.low,
                    high - low,
                )
            )
        margin = paired_half_width(np.array([item.replicates for item in estimates]), estimates[0].groups)[0, 1]
        return rows, abs(rows[0][0] - rows[1][0]) <= margin

    def check_intervals(self, size):
        rows, paired = zip(*trials(self._interval_trial, size, TRIALS * (5 if size < FEW_GROUPS else 1)), strict=True)
        for model, (bias, left, covered, plain, width, plain_width) in zip(
            self.detectors, np.mean(rows, axis=0), strict=True
        ):
            print(
                f"{self.name}, {size} groups, {model}: bias {100 * bias:+.1f}, "
                f"corrected {100 * left:+.1f}; plain bootstrap covers {plain:.0%}"
            )
            targets.check("  coverage", covered, at_least=0.93 if size < FEW_GROUPS else 0.88)
            if size < FEW_GROUPS:
                print(f"       width / plain bootstrap's: {width / plain_width:.3f}")
            else:
                targets.check("  width / plain bootstrap's", width / plain_width, 1.6)
        targets.check("  coverage of the paired difference", np.mean(paired), at_least=0.9)

    def _subgroup_trial(self, size, trial):
        """Whether any of 12 random subgroups is flagged, and whether one that lost half its detections is."""
        random = np.random.default_rng([2027, size, trial])
        truth, (found, _), groups = self.sample(size, random)
        values = [random.permutation(size)[groups] % parts for parts in (3, 4, 5)]
        damaged = found.take((values[1][found.image] != 0) | (random.random(len(found)) < 0.5))
        flags = []
        for detections in (found, damaged):
            subgroups = Subgroups(Matcher(truth, detections, self.classes, 100), groups, 0, trial)
            for attribute, value in enumerate(values):
                for number in np.unique(value):
                    subgroups.add_images(str(attribute), str(number), value == number)
            flags.append({(row.attribute, row.value) for row in subgroups.rows() if row.collapsed})
        return bool(flags[0]), ("1", "0") in flags[1]

    def check_subgroups(self, size):
        alarms, caught = np.mean(trials(self._subgroup_trial, size, 100), axis=0)
        targets.check(f"{self.name}, {size} groups: runs with a false flag", alarms, 0.1)
        targets.check("  halved subgroups flagged", caught, at_least=0.9)


def trials(function, size, count=TRIALS):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda trial: function(size, trial), range(count)))


def main():
    folder = data_folder() / "coco-population"
    reference = read_truth(folder / "truth.json.gz").reference
    real = {
        name: read_predictions(folder / f"{name}.json.gz", name, reference, Form(), "python").found
        for name in ("yolov8n", "yolo26n")
    }
    truth, group, simulated = clips(0, 4000, noise=(0.06, 0.07))
    coco = Population(
        "coco-population", reference.truth, np.arange(len(reference.sizes)), real, len(reference.class_names)
    )
    video = Population("simulated clips", truth, group, dict(zip("ab", simulated, strict=True)), 4)
    for population, sizes, subgroup_size in ((coco, (27, 200, 500), 500), (video, (12, 27, 67), 200)):
        for size in sizes:
            population.check_intervals(size)
        population.check_subgroups(subgroup_size)
    targets.exit()


if __name__ == "__main__":
    main()
