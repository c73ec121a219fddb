"""Files that are derived from others. Run this to rewrite them; a test fails when they are out of date."""

import inspect
import json
from pathlib import Path

from dependencies import PROJECT, locked_for, name_of, requirements_of
from detbench.config import schema

ROOT = Path(__file__).parent.parent
NOT_USED_BY_STEPS = ("snakemake", "snakemake-executor-plugin-slurm", "pydantic")
ONLY_FOR_MODELS = ("onnx", "onnxruntime", "onnxruntime-gpu")
EXTRAS_FOR_MODELS = ("torch", "gpu", "transformers", "scenes", "openvino", "litert", "ncnn", "load")
SECTIONS = {
    "benchmark": schema.Benchmark,
    "datasets.NAME": schema.Dataset,
    "datasets.NAME.group_by": schema.GroupKey,
    "models.NAME": schema.Model,
    "models.NAME.input": schema.Input,
    "models.NAME.decode": schema.Decode,
    "models.NAME.train": schema.Training,
    "models.NAME.endpoint": schema.Endpoint,
    "hardware.NAME": schema.Hardware,
    "hardware.NAME.accelerator.RUNTIME": schema.Accelerator,
    "protocol": schema.Protocol,
    "report": schema.Report,
}
CONFIG_INTRODUCTION = """\
# Config reference

<!-- Generated from workflow/detbench/config/schema.py by tests/generated.py. -->

A config is one YAML file, as in [this guide](guides/choose-a-model.md). Paths are relative to it, and an unknown key
is an error. A list of one needs no brackets. An entry with a built-in name changes that dataset, model or hardware.

Defaults stand in parentheses. [`requirements`](verdicts.md) has its own page.
"""


def config_reference():
    lines = [CONFIG_INTRODUCTION]
    for title, section in SECTIONS.items():
        lines.append(f"## `{title}`\n\n{inspect.getdoc(section)}\n")
        for name, field in section.model_fields.items():
            has_default = not (field.is_required() or field.default in (None, [], {}))
            default = json.dumps(field.default).replace('"', "").replace("null", "none") if has_default else ""
            lines.append(f"- `{name}`{default and f' (`{default}`)'}: {' '.join(field.description.split())}")
        lines.append("")
    return "\n".join(lines)


def environment(purpose, requirements):
    """The pins are written out, as Snakemake creates an environment from a copy of this one file."""
    header = f"# {purpose}\n# Generated from constraints.txt by tests/generated.py.\n"
    conda = "channels:\n  - conda-forge\ndependencies:\n  - python=3.11\n  - pip\n  - pip:\n"
    return header + conda + "".join(f"      - {pin}\n" for pin in locked_for(requirements))


def generated_files():
    steps = [line for line in PROJECT["dependencies"] if name_of(line) not in NOT_USED_BY_STEPS]
    core = [line for line in steps if name_of(line) not in ONLY_FOR_MODELS]
    extras = [line for name in EXTRAS_FOR_MODELS for line in requirements_of(name)]
    return {
        "docs/config.md": config_reference(),
        "envs/core.yaml": environment("For data, baselines, scoring and the report.", core),
        "envs/models.yaml": environment("For jobs that load a model. Add any other extra's pins here.", steps + extras),
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        (ROOT / name).write_text(text)
