"""The demo from nothing, a run with nothing to do, a dry run of 600 runs, and scoring, each beside another commit.

    python tests/benchmarks/workflow_speed.py [CHECKOUT]

CHECKOUT is another commit's tree, whose dependencies are installed here too. No figure may be worse than its own.
"""

import sys
import tempfile
from pathlib import Path

import yaml
from processes import Targets, data_folder, medians, python_for

sys.path.append(str(Path(__file__).parent.parent))

from detbench.models.catalogue import catalogue

MOST_SECONDS = {"demo": 300, "nothing to do": 6, "dry run of 600 runs": 15, "scoring two models": 10}
ROUNDS = {"demo": 1, "nothing to do": 7, "dry run of 600 runs": 3, "scoring two models": 7}


def write_matrix(path):
    matrix = {
        "benchmark": {
            "models": [name for name, entry in catalogue().items() if not entry["weights"].endswith(".onnx")][:50],
            "formats": ["pytorch_fp32", "onnx_fp16", "tensorrt_fp16", "tensorrt_int8"],
            "hardware": ["a100", "h100", "t4"],
        },
        "datasets": {"sample": {"path": str(data_folder() / "coco-sample")}},
    }
    path.write_text(yaml.safe_dump(matrix))
    return path


def commands(checkout, folder, matrix):
    detbench = [python_for(checkout, folder / "venv"), "-m", "detbench"]
    population = [data_folder() / "coco-population" / f"{name}.json.gz" for name in ("truth", "yolov8n", "yolo26n")]
    return {
        "demo": [*detbench, "run", "demo", "-d", folder / "demo"],
        "nothing to do": [*detbench, "run", "demo", "-d", folder / "demo"],
        "dry run of 600 runs": [*detbench, "run", matrix, "-n", "-d", folder / "matrix"],
        "scoring two models": [*detbench, "score", *population],
    }


def main(folder, peers):
    checkouts, matrix = [Path(__file__).parents[2], *peers], write_matrix(folder / "matrix.yaml")
    sides = {checkout: commands(checkout, folder / str(index), matrix) for index, checkout in enumerate(checkouts)}
    medians({checkout: side["scoring two models"] for checkout, side in sides.items()}, 1)  # compiles Numba's loops
    targets = Targets()
    for name, rounds in ROUNDS.items():
        ours, *theirs = medians({checkout: side[name] for checkout, side in sides.items()}, rounds).values()
        targets.check(f"{name}, seconds", ours, MOST_SECONDS[name])
        for seconds in theirs:
            targets.check(f"  over the other commit's {seconds:.2f}", ours / seconds, 1)
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [Path(word).absolute() for word in sys.argv[1:2]])
