"""YOLOv8n on coco-sample as a YOLO export, beside `yolo val`: the time to a first answer, and why the two mAPs differ.

python tests/benchmarks/first_answer.py [speed] [difference]
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import DETBENCH, Targets, data_folder, measure

import detbench
from detbench.base.telemetry import turn_telemetry_off
from detbench.models.coco_classes import COCO_NAMES
from detbench.scoring.coco.matching import Matcher
from detbench.scoring.coco.metrics import mean_ap
from detbench.scoring.predictions.form import Form
from detbench.scoring.predictions.reading import read_predictions
from detbench.scoring.predictions.truth_file import read_truth

ROUNDS = 3
MODEL, SAMPLE = data_folder() / "models" / "yolov8n.onnx", data_folder() / "coco-sample"
targets = Targets()


def write_export(folder):
    """As Ultralytics' own converter would: with no crowds."""
    labels = json.loads((SAMPLE / "annotations" / "instances_val2017.json").read_bytes())
    number = {own["id"]: COCO_NAMES.index(own["name"]) for own in labels["categories"]}
    for kind in ("images", "labels"):
        (folder / kind / "val").mkdir(parents=True)
    for image in labels["images"]:
        (folder / "images" / "val" / image["file_name"]).write_bytes(
            (SAMPLE / "val2017" / image["file_name"]).read_bytes()
        )
        rows = []
        for own in (own for own in labels["annotations"] if own["image_id"] == image["id"] and not own["iscrowd"]):
            x, y, width, height = np.divide(own["bbox"], [image["width"], image["height"]] * 2)
            rows.append(
                f"{number[own['category_id']]} {x + width / 2:.6f} {y + height / 2:.6f} {width:.6f} {height:.6f}\n"
            )
        (folder / "labels" / "val" / image["file_name"]).with_suffix(".txt").write_text("".join(rows))
    (folder / "data.yaml").write_text(f"train: images/val\nval: images/val\nnames: {json.dumps(COCO_NAMES)}\n")
    return folder


def speed(export):
    """Each round is a first use: detbench has no compiled loops and no earlier run."""
    peer = [Path(sys.executable).with_name("yolo"), "val", f"model={MODEL}", f"data={export / 'data.yaml'}"]
    peer += ["task=detect", "batch=1", "plots=False", "device=cpu", f"project={Path('runs').absolute()}"]
    measure(peer)  # it writes its settings, and its cache of the labels
    rounds = []
    for _ in range(ROUNDS):
        fresh = {"cwd": tempfile.mkdtemp(dir="."), "env": os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp()}}
        ours = (["val", MODEL, export], ["init", export, "--model", MODEL], ["run"])
        first, *others = ([*DETBENCH, *words] for words in ours)
        rounds.append([measure(command, **fresh)[0] for command in (first, peer, *others)])
    print(f"seconds of val, yolo val, init and run: {np.round(rounds, 1).tolist()}")
    targets.check("val / yolo val", statistics.median(val / peer for val, peer, _, _ in rounds), 0.9)
    targets.check(
        "init and run / yolo val", statistics.median((init + run) / peer for _, peer, init, run in rounds), 2.3
    )


def _by_ultralytics(hits, found, truth):
    from ultralytics.utils.metrics import ap_per_class

    return ap_per_class(hits, found.score, found.label, truth.label)[5].mean()


def _its_matches(found, truth):
    import torch
    from ultralytics.models.yolo.detect import DetectionValidator
    from ultralytics.utils.metrics import box_iou
    from ultralytics.utils.ops import ltwh2xyxy

    validator, hits = DetectionValidator(), np.zeros((len(found), 10), bool)
    for image in np.unique(truth.image):
        own, labels = found.image == image, truth.image == image
        overlap = box_iou(*(torch.tensor(ltwh2xyxy(box)) for box in (truth.box[labels], found.box[own])))
        hits[own] = validator.match_predictions(
            torch.tensor(found.label[own]), torch.tensor(truth.label[labels]), overlap
        )
    return hits


def difference(export):
    """From detbench's figure to Ultralytics', one change at a time."""
    import ultralytics

    config = {"datasets": {"export": {"path": export}}, "models": {"model": {"weights": MODEL}}}
    config |= {"benchmark": {"preprocessing": ["native"], "baselines": []}, "protocol": {"warmup": 0, "iterations": 1}}
    folder = detbench.run(config, "difference", quiet=True).folder
    (labels,), (file,) = folder.glob("labels/*.json"), folder.glob("detections/**/*.json")
    reference = read_truth(labels).reference
    truth, found = reference.truth, read_predictions(file, "", reference, Form(), "python").found
    matches = Matcher(truth, found, len(COCO_NAMES), 100).match_area()
    hits = matches.hit[:, None] >> np.arange(10) & 1 > 0
    options = {"data": export / "data.yaml", "batch": 1, "plots": False, "device": "cpu", "verbose": False}
    theirs = ultralytics.YOLO(MODEL, task="detect").val(**options, save_json=True, project=Path("runs").absolute())
    on_coco = subprocess.run([*DETBENCH, "val", MODEL, SAMPLE, "--json"], capture_output=True, check=True)
    figures = {
        "detbench val on COCO's own labels": json.loads(on_coco.stdout)["map"],
        "on the YOLO export": mean_ap(matches),
        "with Ultralytics' area under the curve": _by_ultralytics(hits, matches, truth),
        "and its matching": _by_ultralytics(_its_matches(found, truth), found, truth),
        "and its detections, which is yolo val": theirs.box.map,
        "its detections, by detbench score": detbench.score(export, theirs.save_dir / "predictions.json").models[0].map,
    }
    for name, figure in figures.items():
        print(f"{name}: {100 * figure:.2f}")


PARTS = {part.__name__: part for part in (speed, difference)}

if __name__ == "__main__":
    if not set(parts := sys.argv[1:] or PARTS) <= PARTS.keys():
        sys.exit(__doc__)
    turn_telemetry_off()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["YOLO_CONFIG_DIR"] = scratch
        export = write_export(Path(scratch, "export"))
        for part in parts:
            PARTS[part](export)
    targets.exit()
