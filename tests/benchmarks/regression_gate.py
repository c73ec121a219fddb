"""How often `detbench check --candidate` fails an equally good candidate, and catches a damaged one.

python tests/benchmarks/regression_gate.py [SEED [TRIALS]]

Two real models' detections are dealt out image by image, one to the candidate and the other to its rival. The two are
then equally good in every class and subgroup, yet differ as much as two real models do.
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from processes import Targets, data_folder

from detbench.data.boxes import DetectionRows
from detbench.scoring.predictions.form import Form
from detbench.scoring.predictions.reading import read_predictions
from detbench.scoring.predictions.truth_file import read_truth

sys.path.append(str(Path(__file__).parent.parent))
from gated import Gated
from scenes import repeated

# The gate's constants were chosen with the seed 1.
SEED, TRIALS = [*map(int, sys.argv[1:]), *(2029, 200)[len(sys.argv[1:]) :]]
# Classes with 200 or more labels in a sample are held to the target. The next two, with about 100, are only reported.
COMMON, REPORTED = 3, 5
GROUPS = (2, 4, 12, 500)
FOLDER = data_folder() / "coco-population"
REFERENCE = read_truth(FOLDER / "truth.json.gz").reference
NAMES = REFERENCE.class_names
MODELS = [
    read_predictions(FOLDER / f"{name}.json.gz", name, REFERENCE, Form(), "python").found
    for name in ("yolov8n", "yolo26n")
]
LABELS = np.argsort(-np.bincount(REFERENCE.truth.label))[:REPORTED].tolist()


def dealt(first, second, takes_first):
    parts = first.take(takes_first[first.image]), second.take(~takes_first[second.image])
    return DetectionRows.joined(parts)


def drawn(random, images):
    chosen, coin = random.integers(len(REFERENCE.sizes), size=images), random.random(images) < 0.5
    first, second = (repeated(found, chosen) for found in MODELS)
    return repeated(REFERENCE.truth, chosen), dealt(first, second, coin), dealt(first, second, ~coin)


def reasons(gate):
    """Each is a kind and the name of a class or subgroup."""
    return {
        *((row.requirement, row.subject) for row in gate.checks if row.verdict != "pass"),
        *((item.kind, item.name) for item in gate.comparisons if item.verdict != "pass"),
        *((f"{item.fault} at {item.thresholds}", item.name) for item in gate.operating_points if item.fault),
    }


def equals(folder, random, images):
    """With subgroups, which a damaged run then borrows, as they are slow to score."""
    truth, old, new = drawn(random, images)
    crowding = np.searchsorted([4, 11], np.bincount(truth.image, minlength=images), side="right")
    attributes = {"crowding": crowding, "site": np.arange(images) % 3, "camera": np.arange(images) % 5}
    bench = Gated(folder, truth, np.arange(images), NAMES)
    bench.add("old", old, attributes)
    bench.add("new", new, attributes)
    return bench, truth, old, new


def trial(number):
    random, found = np.random.default_rng([SEED, number]), {}
    with tempfile.TemporaryDirectory() as folder:
        for images in (200, 500):
            bench, truth, old, new = equals(Path(folder), random, images)
            found["equal", images] = reasons(bench.gate("new", "old"))
        for label in LABELS:
            bench.add("half", new.take((new.label != label) | (random.random(len(new)) < 0.5)), subgroups_of="new")
            found["half", label] = NAMES[label] in {name for _, name in reasons(bench.gate("half", "old"))}
        timid = replace(new, score=np.where(new.label == LABELS[1], new.score / 5, new.score))
        bench.add("timid", timid, subgroups_of="new")
        found["timid"] = not bench.gate("timid", "old").passes
        for count in GROUPS:
            # It sees nothing in a fifth of the images, which lie in as few groups as they can.
            bench = Gated(Path(folder), truth, np.arange(500) * count // 500, NAMES)
            before, after = bench.add("old", old), bench.add("new", new.take(new.image >= 100))
            found["fifth", count], found["kept"] = not bench.gate("new", "old").passes, after.map / before.map
    return found


def main():
    with ProcessPoolExecutor(2) as pool:
        trials = list(pool.map(trial, range(TRIALS)))
    targets = Targets()

    def share(*key):
        return np.mean([bool(found[key if len(key) > 1 else key[0]]) for found in trials])

    for images in (200, 500):
        targets.check(f"an equally good candidate fails, on {images} images", share("equal", images), 0.05)
        print("     for:", dict(Counter(kind for found in trials for kind, _ in found["equal", images])))
    kept = np.mean([found["kept"] for found in trials])
    print(f"     one that is blind to a fifth of the images keeps {kept:.1%} of the mAP")
    for count in GROUPS:
        targets.check(f"it fails, with {count} groups", share("fifth", count), at_least=0.99)
    for label in LABELS[:COMMON]:
        targets.check(f"one that lost half of {NAMES[label]} fails on that class", share("half", label), at_least=0.95)
    for label in LABELS[COMMON:]:
        print(f"     one that lost half of {NAMES[label]} fails on that class: {share('half', label):.3f}")
    print(f"     one whose scores for {NAMES[LABELS[1]]} fell to a fifth fails: {share('timid'):.3f}")
    targets.exit()


if __name__ == "__main__":
    main()
