"""The report on real detections: the label errors that it finds, and a page of 200 runs on 5,000 images."""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from coco_sample import FAMILIES, sample_config
from msgspec.structs import replace
from processes import Targets, data_folder
from pycocotools.mask import iou

import detbench
from detbench.report.report import write_report
from detbench.results.gather.relations import relate
from detbench.results.store import ResultTables
from detbench.results.tables import TABLES
from detbench.verdict.judge import judge

sys.path.append(str(Path(__file__).parent.parent))
from browser import chromium

SHARE_DELETED, SEEDS, LARGE = 0.05, 5, 96**2
COPIES, RUNS, TRIES = 25, 200, 5
TIMES = (
    "preprocess_ms",
    "inference_ms",
    "postprocess_ms",
    "total_ms",
    "total_p95_ms",
    "judged_p95_ms",
    "total_p95_ms_low",
    "total_p95_ms_high",
)
FIRST_SIGNS = {"Verdict": "[data-view=verdict] table", "Failures": ".tiles img", "Speed": "[data-view=front] .point"}


def small_config():
    config = sample_config(data_folder(), list(FAMILIES), ["onnx_fp32"], ["native"])
    config["benchmark"] |= {"baselines": [], "head_to_head": False}
    return config, json.loads(Path(config["datasets"]["coco-sample"]["annotations"]).read_text())


def listed_among(errors, label, labels):
    file = next(image["file_name"] for image in labels["images"] if image["id"] == label["image_id"])
    name = next(own["name"] for own in labels["categories"] if own["id"] == label["category_id"])
    boxes = errors[(errors.file == file) & (errors["class"] == name)][["x", "y", "width", "height"]].to_numpy(float)
    return bool(len(boxes)) and iou(boxes, np.array([label["bbox"]]), [0]).max() >= 0.5


def label_errors(folder, targets):
    config, labels = small_config()
    print(f"{len(detbench.run(config, folder, quiet=True).label_errors)} are listed with no label deleted")
    objects, found = [label for label in labels["annotations"] if not label["iscrowd"]], []
    for seed in range(SEEDS):
        deleted = (
            np.random.default_rng(seed).choice(objects, round(SHARE_DELETED * len(objects)), replace=False).tolist()
        )
        kept = [label for label in labels["annotations"] if label not in deleted]
        (file := folder / "fewer_labels.json").write_text(json.dumps(labels | {"annotations": kept}))
        config["datasets"]["coco-sample"]["annotations"] = str(file)
        errors = detbench.run(config, folder, quiet=True).label_errors
        found += [(listed_among(errors, label, labels), label["area"]) for label in deleted]
        hits = sum(own for own, _ in found[-len(deleted) :])
        print(f"seed {seed}: {hits} of {len(deleted)}, in a list of {len(errors)}")
    is_found, area = np.array(found).T
    for size, own in (("all", area >= 0), ("small", area < 32**2), ("large", area >= LARGE)):
        print(f"{size}: {is_found[own].mean():.0%} of {own.sum()} deleted labels are found")


def repeated_sample(folder, small):
    """The config of a dataset that holds each image COPIES times, with each model's detections on them."""
    config, labels = small_config()
    source, step = Path(config["datasets"]["coco-sample"]["images"]), 10**6
    (images := folder / "images").mkdir(parents=True, exist_ok=True)

    def copies(rows, *ids):
        return [row | {name: row[name] + copy * step for name in ids} for copy in range(COPIES) for row in rows]

    labels |= {"images": copies(labels["images"], "id"), "annotations": copies(labels["annotations"], "image_id")}
    labels["annotations"] = [label | {"id": number} for number, label in enumerate(labels["annotations"], 1)]
    for image in labels["images"]:
        original, image["file_name"] = source / image["file_name"], f"{image['id']}.jpg"
        if not (images / image["file_name"]).exists():
            (images / image["file_name"]).symlink_to(original)
    (folder / "labels.json").write_text(json.dumps(labels))
    for name in FAMILIES:
        (file,) = (small / "results" / "detections" / "coco-sample" / name).rglob("*.json")
        (folder / f"{name}.json").write_text(json.dumps(copies(json.loads(file.read_text()), "image_id")))
    return {
        "benchmark": {"baselines": []},
        "datasets": {"repeated": {"annotations": str(folder / "labels.json"), "images": str(images)}},
        "models": {name: {"predictions": str(folder / f"{name}.json"), "trained_on": "none"} for name in FAMILIES},
        "requirements": {"map": 25},
    }


def multiplied(few, timed):
    """Each run's resamples get noise of their own, or their intervals would compress better than real ones."""
    of_dataset = {name: getattr(few, name) for name in ("pictures", "gallery", "label_errors", "scored_images")}
    about = replace(few.about, requirements=replace(few.about.requirements, p95_ms=100))
    many, random = ResultTables(about, **of_dataset), np.random.default_rng(0)

    def jittered(values):
        return (np.frombuffer(values, "<f4") + random.normal(0, 0.02, len(values) // 4)).astype("<f4").tobytes()

    for number in range(RUNS):
        run, times = few.runs[number % len(few.runs)], timed[number % len(timed)]
        key = replace(times.key, dataset="repeated", model=f"{run.key.model}_{number}")
        figures = {name: getattr(times, name) * (1 + number / RUNS) for name in TIMES}
        many.runs.append(replace(run, key=key, map=run.map + random.normal(0, 0.01), warnings=[], **figures))
        for table in TABLES.values():
            if table.is_by_run and run.key in getattr(few, table.name):
                getattr(many, table.name)[key] = getattr(few, table.name)[run.key]
        many.part_resamples[key] = [
            replace(row, replicates=jittered(row.replicates)) for row in many.part_resamples[key]
        ]
        many.resamples[key] = [
            replace(row, replicates=random.normal(row.replicates, 0.005).tolist()) for row in many.resamples[key]
        ]
    relate(many)
    judge(many, many.about)
    return many


def seconds_until_shown(browser, file, group):
    """From opening the file, through a click in the navigation bar."""
    page, start = browser.new_page(), time.perf_counter()
    page.goto(file.as_uri())
    page.click(f"nav [data-go={group.lower()}]")
    page.wait_for_selector(FIRST_SIGNS[group])
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def large_page(folder, targets):
    detbench.run(small_config()[0], folder, quiet=True)
    detbench.run(repeated_sample(folder / "large", folder), folder / "large", quiet=True)
    few, timed = ResultTables.load(folder / "large" / "results"), ResultTables.load(folder / "results").runs
    multiplied(few, timed).save(many := folder / "many")
    write_report(many)
    targets.check("MB of the page", (many / "report.html").stat().st_size / 1e6, at_most=25)
    with chromium() as browser:
        for group in FIRST_SIGNS:
            tries = [seconds_until_shown(browser, many / "report.html", group) for _ in range(TRIES)]
            targets.check(f"seconds until {group} shows", statistics.median(tries), at_most=3)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (label_errors, large_page)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("part", choices=parts)
    args, targets = parser.parse_args(), Targets()
    args.directory.mkdir(parents=True, exist_ok=True)
    parts[args.part](args.directory.absolute(), targets)
    targets.exit()
