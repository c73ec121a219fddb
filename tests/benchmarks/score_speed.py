"""`detbench score` beside other COCO evaluators on coco-population, as whole processes."""

import gzip
import json
import statistics
import sys
import tempfile
from pathlib import Path

from processes import DETBENCH, Targets, data_folder, measure, medians

sys.path.append(str(Path(__file__).parent.parent))

from memory import process_peak

PLAIN = """
import sys
from {library} import COCO{more}
truth = COCO(sys.argv[1])
evaluation = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
evaluation.evaluate(); evaluation.accumulate(); evaluation.summarize()
"""
COMPARE = """
import sys, hotcoco
truth = hotcoco.COCO(sys.argv[2])
evaluations = [hotcoco.COCOeval(truth, truth.load_res(path), "bbox") for path in sys.argv[3:]]
for evaluation in evaluations:
    evaluation.evaluate()
hotcoco.compare(*evaluations, n_bootstrap=int(sys.argv[1]))
"""
ROUNDS, RUNS_EACH_SIDE = 3, 3


def write_tenfold(truth, results, folder):
    """Ten copies of every image, under new ids."""
    content, found = json.loads(truth.read_text()), json.loads(results.read_text())

    def copies(rows, key):
        return [row | {key: row[key] + 10**6 * copy} for copy in range(10) for row in rows]

    content |= {"images": copies(content["images"], "id"), "annotations": copies(content["annotations"], "image_id")}
    (folder / "truth10.json").write_text(json.dumps(content))
    (folder / "results10.json").write_text(json.dumps(copies(found, "image_id"), separators=(",", ":")))


def around(slow, quick):
    """Seconds of a slow command, and the mean of a quick one's just before and after it, which share its noise."""
    times = [measure(command)[0] for command in [quick] * RUNS_EACH_SIDE + [slow] + [quick] * RUNS_EACH_SIDE]
    return times.pop(RUNS_EACH_SIDE), statistics.mean(times)


def main(folder):
    truth, first, second = (folder / f"{name}.json" for name in ("truth", "yolov8n", "yolo26n"))
    for path in (truth, first, second):  # not every peer reads gzip
        path.write_bytes(gzip.decompress((data_folder() / "coco-population" / f"{path.name}.gz").read_bytes()))

    def peer(library, more=", COCOeval"):
        return [sys.executable, "-c", PLAIN.format(library=library, more=more), truth, first]

    one, both = [*DETBENCH, "score", truth, first, "--json"], [*DETBENCH, "score", truth, first, second, "--json"]
    measure(both)  # compiles the resampling loop, once for this installation
    memory = process_peak("detbench", "score", truth, first, second, with_child=True)
    rust = {name: peer(name) for name in ("hotcoco", "ultrafast_pycocotools")}
    times = medians({"plain": [*one, "--resamples", "0"], **rust}, 15) | medians({"both": both}, 3)
    pycocotools = peer("pycocotools.coco", "; from pycocotools.cocoeval import COCOeval")
    rounds = sorted((around(pycocotools, one) for _ in range(ROUNDS)), key=lambda pair: pair[1] / pair[0])
    print("each round against pycocotools:", [round(ours / theirs, 4) for theirs, ours in rounds])
    times["pycocotools"], times["one"] = rounds[ROUNDS // 2]
    none, hundred = (measure([sys.executable, "-c", COMPARE, count, truth, first, second])[0] for count in (0, 100))
    times["hotcoco compare, extrapolated to 1,000"] = none + 10 * (hundred - none)
    write_tenfold(truth, first, folder)
    times["tenfold"] = measure([*DETBENCH, "score", folder / "truth10.json", folder / "results10.json", "--json"])[0]
    print({name: round(seconds, 2) for name, seconds in times.items()})

    targets = Targets()
    targets.check("1,000 resamples / pycocotools", times["one"] / times["pycocotools"], 0.045)
    targets.check("two models / hotcoco compare", times["both"] / times["hotcoco compare, extrapolated to 1,000"], 0.1)
    targets.check("no resamples / fastest Rust evaluator", times["plain"] / min(times[name] for name in rust), 2)
    targets.check("peak MB, two models", memory, 1000)
    targets.check("ten times the size", times["tenfold"] / times["one"], 12)
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
