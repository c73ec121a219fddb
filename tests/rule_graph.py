"""The picture in ARCHITECTURE.md, from `snakemake --rulegraph`. Run this to draw it again."""

import re
import subprocess
import tempfile
from pathlib import Path

import yaml

from project import ROOT, SNAKEMAKE

PAGE = ROOT / "ARCHITECTURE.md"
PICTURE = re.compile(r"(?<=```mermaid\n).*?(?=```)", re.DOTALL)
EVERY_RULE = {
    "benchmark": {
        "formats": ["pytorch_fp32", "onnx_fp32", "onnx_int8", "tensorrt_fp32", "tensorrt_int8"],
        "hardware": ["cuda"],
        "corruptions": ["jpeg"],
        "image_sizes": [320],
        "load": {"batch_sizes": [1, 2]},
    },
    "requirements": {"classes": {"nut": {"recall": 0.5}}},
    "datasets": {
        "factory": {},
        "own": {"path": "own.zip", "edge_cases": "hard", "split": "given"},
        "clips": {"path": "clips.zip", "group_by": {"scenes": True}, "split": {"folds": 2}, "production": "live"},
    },
    "models": {
        "trained": {"train": {}},
        "tuned": {"weights": "own.pt", "train": {}},
        "own": {"weights": "own.onnx"},
        "built": {"weights": "own.engine"},
        "ready": {"predictions": "ready.json", "trained_on": "exported"},
    },
}


def draw():
    """Snakemake's own picture, sorted and without its colours, which change from run to run."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "all.yaml").write_text(yaml.safe_dump(EVERY_RULE))
        words = ["--configfile", f"{folder}/all.yaml", "-d", folder, "--rulegraph", "mermaid-js"]
        printed = subprocess.run([*SNAKEMAKE, *words], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    names, later = dict(re.findall(r"(id\d+)\[(\w+)\]", printed)), {}
    for first, second in re.findall(r"(id\d+) --> (id\d+)", printed):
        later.setdefault(names[first], set()).add(names[second])
    return "flowchart LR\n" + "".join(f"  {rule} --> {' & '.join(sorted(later[rule]))}\n" for rule in sorted(later))


if __name__ == "__main__":
    PAGE.write_text(PICTURE.sub(draw(), PAGE.read_text()))
