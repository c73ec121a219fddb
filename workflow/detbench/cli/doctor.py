"""`detbench doctor`. It looks at what is installed and at the driver, and runs no model."""

import argparse
import platform
import shutil

from detbench.base.cpus import available_cpus
from detbench.base.libraries import installed_version
from detbench.data.conditions.corruption_names import COCO_C_EXTRA, VIDEO_EXTRA
from detbench.data.sources.locations import data_dir
from detbench.measure.machine import cpu_name, gpu_name, unmet_gpu_need
from detbench.report.layout import render_table
from detbench.runtimes import RUNTIMES
from detbench.runtimes.backend import missing_extra

DEVICES = {"cpu": "on the CPU", "cuda": "on CUDA"}


def _runtime_needs() -> dict[str, list[str]]:
    needs = {}
    for device, where in DEVICES.items():
        for name, backend in sorted(RUNTIMES.items()):
            if device in backend.devices:
                gpu = unmet_gpu_need(backend) if device == "cuda" else None
                label = f"{name}_* {where}" if len(backend.devices) > 1 else f"{name}_*"
                needs[label] = ([gpu] if gpu else []) + backend.needs(device)
    return needs


def main(args: argparse.Namespace) -> None:
    print(f"detbench {installed_version('detbench')}, Python {platform.python_version()}")
    print(f"CPU: {cpu_name()}, {available_cpus()} available\nGPU: {gpu_name() or 'none'}\nDownloads: {data_dir()}\n")
    needs = _runtime_needs() | {
        "Hugging Face models": missing_extra("transformers", "transformers"),
        "Ultralytics checkpoints (AGPL)": missing_extra("ultralytics", "ultralytics"),
        "scenes and production": missing_extra("faiss", "scenes") or missing_extra("transformers", "scenes"),
        "COCO-C corruptions": missing_extra(COCO_C_EXTRA.module, COCO_C_EXTRA.name),
        "h264 corruption (GPL)": missing_extra(VIDEO_EXTRA.module, VIDEO_EXTRA.name),
        "throughput and cameras": missing_extra("mlperf_loadgen", "load"),
        "--profile slurm": [] if shutil.which("sbatch") else ["Slurm's sbatch on PATH"],
        "--sdm conda": [] if shutil.which("conda") else ["conda on PATH"],
    }
    rows = [[name, "no" if missing else "yes", "; ".join(missing)] for name, missing in needs.items()]
    print(render_table(["", "ready", "needs"], rows, text_columns=3), end="")
