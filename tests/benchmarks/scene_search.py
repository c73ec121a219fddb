"""What `audit --scenes` finds with no metadata, and the memory that grouping 100,000 embeddings takes."""

import csv
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from processes import DETBENCH, Targets, data_folder, measure

from detbench.scenes.grouping import group_scenes

CLIPS, FRAMES, WIDTH = 1000, 100, 384


def scenes_of(dataset):
    """Each file's scene, by its base name."""
    with tempfile.TemporaryDirectory() as folder:
        said = subprocess.run([*DETBENCH, "audit", dataset, "--scenes", "-o", folder], capture_output=True, check=True)
        print(f"     {dataset.name}:", " ".join(said.stdout.decode().split("The pixels")[1].split()).split(". ")[0])
        with open(f"{folder}/scenes.csv", encoding="utf-8-sig") as stream:
            return {Path(row["file"]).name: row["scene"] for row in csv.DictReader(stream)}


def traffic(targets):
    scene = scenes_of(folder := data_folder() / "traffic-yolo")
    with (folder / "groups.csv").open() as stream:
        rows = [row | {"scene": scene[Path(row["path"]).name]} for row in csv.DictReader(stream)]
    clips, scenes = ({row[key] for row in rows if row["split"] == "train"} for key in ("clip", "scene"))
    found = Counter(row["clip"] in clips for row in rows if row["split"] != "train" and row["scene"] in scenes)
    targets.check("of the 53 leaked traffic frames, found", found[True], at_least=50)
    targets.check("of the other 10, flagged", found[False], at_most=3)


def bccd(targets):
    scene = scenes_of(folder := data_folder() / "bccd-voc")
    train = {f"{name}.jpg" for name in (folder / "ImageSets" / "Main" / "train.txt").read_text().split()}
    seen = {scene[name] for name in train}
    flagged = np.mean([own in seen for name, own in scene.items() if name not in train])
    targets.check("share of bccd-voc's held-out images flagged", flagged, at_most=0.1)


def coco(targets):
    sizes = Counter(scenes_of(data_folder() / "coco-sample").values())
    targets.check("share of coco-sample joined", sum(size for size in sizes.values() if size > 1) / 200, at_most=0.01)


def cropped(image, random):
    height, width = image.shape[:2]
    top, left = random.integers(height // 4 + 1), random.integers(width // 4 + 1)
    return image[top : top + height * 3 // 4, left : left + width * 3 // 4]


def rotated(image, random):
    height, width = image.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 15 * random.choice([-1, 1]), 1)
    return cv2.warpAffine(image, turn, (width, height))


def copies(targets):
    random, sources = np.random.default_rng(1), sorted((data_folder() / "coco-sample").rglob("*.jpg"))
    for change in (cropped, rotated):
        with tempfile.TemporaryDirectory(change.__name__) as folder:
            for path in sources:
                Path(folder, path.name).symlink_to(path)
                cv2.imwrite(f"{folder}/copy_{path.name}", change(cv2.imread(str(path)), random))
            scene = scenes_of(Path(folder))
        sizes = Counter(scene.values())
        matched = [scene[path.name] == scene[f"copy_{path.name}"] and sizes[scene[path.name]] == 2 for path in sources]
        targets.check(f"share of {change.__name__} copies alone with their source", np.mean(matched), at_least=0.95)


def group_many():
    """Simulated clips, whose frames have a similarity of about 0.92."""
    random = np.random.default_rng(0)
    embeddings = random.standard_normal((CLIPS, WIDTH), np.float32).repeat(FRAMES, axis=0)
    embeddings += 0.3 * random.standard_normal(embeddings.shape, np.float32)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    scene = group_scenes(embeddings, lambda first, second: False).scene.reshape(CLIPS, FRAMES)
    assert (scene == scene[:, :1]).all() and len(np.unique(scene)) == CLIPS


def many(targets):
    seconds, megabytes = measure([sys.executable, __file__, "group_many"])
    targets.check(f"GB to group {CLIPS * FRAMES:,} embeddings rightly, in {seconds:.0f} s", megabytes / 1000, at_most=2)


if __name__ == "__main__":
    if sys.argv[1:] == ["group_many"]:
        sys.exit(group_many())
    targets = Targets()
    for part in (traffic, bccd, coco, copies, many):
        part(targets)
    targets.exit()
