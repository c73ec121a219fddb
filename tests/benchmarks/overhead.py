"""What detbench adds to a model's own time, beside Ultralytics and a bare ONNX Runtime loop.

All run yolov8n.onnx, `native`, on coco-sample, with every core. The baselines are timed beside that pass.
Name `images` or `processes` to run only that part.
"""

import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import stopwatches
from processes import Targets, data_folder, measure
from stopwatches import in_own_process

sys.path.append(str(Path(__file__).parent.parent))

from detbench.base.processes.cpus import available_cpus
from detbench.data.dataset import Dataset
from planned_jobs import due_jobs, plan_here

WEIGHTS = data_folder() / "models" / "yolov8n.onnx"
CONFIG = {
    "benchmark": {"preprocessing": ["native"]},
    "datasets": {"sample": {"path": str(data_folder() / "coco-sample"), "split": "given"}},
    "models": {"v8n": {"family": "yolov8", "weights": str(WEIGHTS), "trained_on": "none"}},
    "protocol": {"warmup": 1, "iterations": 1},
}
VALIDATE = """
import sys, ultralytics
model = ultralytics.YOLO(sys.argv[1], task="detect")
model.val(data=sys.argv[2], batch=1, plots=False, project=sys.argv[3], device="cpu")
"""
# The least that an accuracy pass could take: the graph on a ready tensor, one copy for each core.
INFER_ONLY = """
import sys, concurrent.futures, numpy, onnxruntime
options, images, cores = onnxruntime.SessionOptions(), int(sys.argv[2]), int(sys.argv[3])
options.intra_op_num_threads = 1
def lane(_):
    session, tensor = onnxruntime.InferenceSession(sys.argv[1], options), numpy.ones((1, 3, 640, 640), "float32")
    for _ in range(images // cores):
        session.run(None, {"images": tensor})
list(concurrent.futures.ThreadPoolExecutor(cores).map(lane, range(cores)))
"""
IMAGES_A_TURN, PROCESS_ROUNDS = 4, 5
# Two sessions of one graph differ by a few percent, so each side opens many.
PASSES, SESSIONS_A_PASS = 2, 5
SPINNING_SECONDS = 0.1
targets = Targets()


def step_seconds(folder, job):
    shutil.rmtree(folder, ignore_errors=True)
    return measure([sys.executable, "-m", "detbench.step", *job.arguments(3600), "--output", folder])[0]


def run_workflow(until):
    """Gives each rule's jobs, as pairs of a folder and a job. Stops once the rules in `until` have run."""
    Path("bench.yaml").write_text(json.dumps(CONFIG))
    jobs = defaultdict(list)
    for folder, job in due_jobs(plan_here(Path("bench.yaml").absolute())):
        step_seconds(folder, job)
        jobs[job.rule].append((folder, job))
        if until and until <= jobs.keys():
            break
    return jobs


def in_turns(callers, images):
    """What each caller gives for each path. They take short turns on the same images, in a seeded random order.

    A turn waits for the last one's threads to stop spinning, and starts with a call that is not counted.
    """
    order, rows = random.Random(0), {caller: [] for caller in callers}
    for start in range(0, len(images), IMAGES_A_TURN):
        for caller in order.sample(callers, len(callers)):
            time.sleep(SPINNING_SECONDS)
            rows[caller].extend(caller([images[start - 1], *images[start : start + IMAGES_A_TURN]])[1:])
    return [np.array(own) for own in rows.values()]


def time_new_sessions(artifact, images):
    """For each path: detbench's three stages, Ultralytics' time outside inference, and the bare runtime's."""
    with (
        in_own_process(stopwatches.detbench_stages, artifact) as ours,
        in_own_process(stopwatches.ultralytics_outside_inference, WEIGHTS) as theirs,
        in_own_process(stopwatches.bare_inference, WEIGHTS) as bare,
    ):
        in_turns([ours, theirs, bare], images[: 2 * IMAGES_A_TURN])  # warms up
        return np.column_stack(in_turns([ours, theirs, bare], images))


def per_image(jobs):
    images = Dataset.load(Path(jobs["prepare_dataset"][0][0])).images
    shares = [images[first::SESSIONS_A_PASS] for first in range(SESSIONS_A_PASS)] * PASSES
    times = np.concatenate([time_new_sessions(Path(jobs["export"][0][0]), share) for share in shares])
    before, inference, after, their_outside, bare_inference = times.T
    outside, their_outside = np.median(before + after), np.median(their_outside)
    inference, bare_inference = np.median(inference), np.median(bare_inference)
    print(
        f"median ms outside inference: {outside:.2f} ({np.median(before):.2f} before it, {np.median(after):.2f} after) "
        f"and {their_outside:.2f}; inference: {inference:.2f} and {bare_inference:.2f}"
    )
    targets.check("time outside inference / Ultralytics predict", outside / their_outside, 0.6)
    targets.check("inference / bare ONNX Runtime", inference / bare_inference, 1.03)


def whole_processes(jobs):
    (predicting,), ((exported, _),) = jobs["predict"], jobs["export_split"]
    (scoring,) = [(folder, job) for folder, job in jobs["score"] if predicting[0] in job.input_paths]
    with (description := Path(exported, "data.yaml").absolute()).open("a") as stream:
        stream.write("train: images/val\n")
    peer = [sys.executable, "-c", VALIDATE, WEIGHTS, description, Path("runs").absolute()]
    images = len(Dataset.load(Path(jobs["prepare_dataset"][0][0])).images)
    rounds = [
        (
            step_seconds(*predicting),
            step_seconds(*scoring),
            measure(peer)[0],
            sum(step_seconds(folder, job) for folder, job in jobs["baseline"]),
            measure([sys.executable, "-c", INFER_ONLY, WEIGHTS, images, available_cpus()])[0],
        )
        for _ in range(PROCESS_ROUNDS)
    ]
    names = "accuracy pass", "scoring", "Ultralytics val", "baselines", "inference alone"
    print("median seconds:", dict(zip(names, np.median(rounds, axis=0).round(1).tolist(), strict=True)))
    predict, score, validate, baselines, inference = np.transpose(rounds)
    print("each round against Ultralytics val:", ((predict + score) / validate).round(3).tolist())
    print(f"inference alone / Ultralytics val: {np.median(inference / validate):.3f}")
    targets.check("accuracy pass and scoring / Ultralytics val", np.median((predict + score) / validate), 0.65)
    targets.check("four baselines / accuracy pass", np.median(baselines / predict), 1)


def main(parts):
    jobs = run_workflow(until=None if "processes" in parts else {"export", "prepare_dataset"})
    for part in parts:
        PARTS[part](jobs)


PARTS = {"processes": whole_processes, "images": per_image}

if __name__ == "__main__":
    if not set(parts := sys.argv[1:] or PARTS) <= PARTS.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["YOLO_CONFIG_DIR"] = scratch
        main(parts)
    targets.exit()
