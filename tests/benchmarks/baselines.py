"""The baselines beside another commit's: their mAP on real datasets, and their CPU time on 20,000 images.

python tests/benchmarks/baselines.py CHECKOUT [accuracy] [speed]
"""

import contextlib
import json
import os
import resource
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec.structs import replace as amend
from processes import Targets, data_folder, measure, python_for

from detbench.config.schema import BASELINES
from detbench.data.boxes import Truth
from detbench.data.dataset import Dataset
from detbench.data.images.image_table import read_thumbnails, write_thumbnails
from detbench.scoring.coco.loading import match_run
from detbench.scoring.coco.metrics import mean_ap
from planned_jobs import plan_here
from project import run_first_jobs

DATASETS = {"bccd-voc": "given", "traffic-yolo": "given", "peoplecount-coco": "given", "coco-sample": None}
IMAGES, SPLITS, SEEDS = 20_000, ["train"] * 7 + ["val", "test", "test"], 3
# A seed alone moves a baseline by more than this.
LEAST_LOSS = 0.002
targets = Targets()


def prepared(name):
    entry = {"path": str(data_folder() / name), "split": DATASETS[name]}
    (config := Path(f"{name}.json")).write_text(json.dumps({"datasets": {name: entry}}))
    run_first_jobs(config.absolute())
    return next(Path(folder) for folder, job in plan_here(config).plan.jobs.items() if job.rule == "prepare_dataset")


def fit(python, name, dataset, seed=0):
    """The folder of its detections, and its CPU seconds."""
    output, before = Path(tempfile.mkdtemp(dir="."), "found"), resource.getrusage(resource.RUSAGE_CHILDREN)
    words = "--dataset", dataset, "--name", json.dumps(name), "--seed", seed, "--output", output
    measure([python, "-m", "detbench.step", "baseline", *words], env=os.environ | {"OMP_NUM_THREADS": "1"})
    return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def accuracy(pythons):
    for dataset in DATASETS:
        scored = Dataset.load(folder := prepared(dataset)).scored()
        for name in ("histogram", "template"):
            ours, theirs = (
                np.mean(
                    [mean_ap(match_run(scored, [fit(python, name, folder, seed)[0]], {}, 100)) for seed in range(SEEDS)]
                )
                for python in pythons
            )
            figures = f"{name} on {dataset}, {100 * ours:.2f} against {100 * theirs:.2f}"
            targets.check(f"{figures}: points lost", 100 * (theirs - ours), 100 * LEAST_LOSS)


def copies(source, folder):
    """The sample, over and over. Each photograph stays in one split."""
    data = Dataset.load(source)
    count, times = len(data.images), IMAGES // len(data.images)
    images = [
        amend(image, file=f"{copy}/{image.file}", split=SPLITS[place % len(SPLITS)])
        for copy in range(times)
        for place, image in enumerate(data.images)
    ]
    truth = Truth.joined([replace(data.truth, image=data.truth.image + copy * count) for copy in range(times)])
    folder.mkdir()
    info = amend(data.info, scope=amend(data.info.scope, split="test"))
    replace(data, images=images, truth=truth, info=info).save(folder)
    write_thumbnails(folder, read_thumbnails(source) * times)
    return folder


def speed(pythons):
    dataset = copies(prepared("coco-sample"), Path("copies"))
    seconds = np.array([[fit(python, name, dataset)[1] for python in pythons] for name in BASELINES])
    print("CPU seconds, ours and theirs:", dict(zip(BASELINES, seconds.round(1).tolist(), strict=True)))
    targets.check(f"the baselines on {IMAGES:,} images / the other commit's", np.divide(*seconds.sum(axis=0)), 1 / 3)


PARTS = {part.__name__: part for part in (accuracy, speed)}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(parts := sys.argv[2:] or PARTS) <= PARTS.keys():
        sys.exit(__doc__)
    other = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        both = sys.executable, python_for(other, Path(scratch, "venv"))
        for part in parts:
            PARTS[part](both)
    targets.exit()
