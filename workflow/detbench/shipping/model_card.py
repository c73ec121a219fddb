"""MODEL_CARD.md: what was measured of a shipped run, and where it is weak."""

import json
from collections.abc import Iterable

from detbench.report.text.markdown import bullets, plain, table
from detbench.results.glossary import requirement_name
from detbench.results.rows import Run
from detbench.results.store import ResultTables
from detbench.results.wording import (
    bias_with_interval,
    map_in_words,
    millis,
    millis_with_interval,
    overlap_name,
    points,
    rate_with_interval,
    share_with_interval,
)
from detbench.shipping.recipe import ShippedRecipe
from detbench.shipping.script import SCRIPT
from detbench.verdict.checks.parts import Part, in_subgroups, on_classes, under_corruptions
from detbench.verdict.row_words import finding, in_a_line, status

WEAKEST = 3


def standing(run: Run, results: ResultTables) -> list[str]:
    """The verdict, and then all that qualifies it."""
    lines = [f"Its verdict is {run.verdict}, and it is {'the' if run.recommended else 'not the'} recommended run."]
    lines += [in_a_line(row) for row in results.verdicts[run.key] if row.verdict != "pass" or row.waived]
    if run.warning("unknown_training"):
        lines.append("Its training data is unknown, so it may have seen the scored images.")
    return lines


def _weakest(parts: Iterable[Part]) -> list[str]:
    findings = (part.finding for part in sorted(parts, key=lambda part: part.figure.value)[:WEAKEST])
    return [f"{text[0].upper()}{text[1:]}." for text in findings]


def _figures(run: Run) -> list[str]:
    lines = [f"mAP@50-95: {map_in_words(run)}.", f"mAP@50: {points(run.map50)} on these images."]
    if run.judged_p95_ms is not None:
        p95 = millis_with_interval(run.judged_p95_ms, run.total_p95_ms_low, run.total_p95_ms_high)
        lines.append(f"From file to boxes in the benchmark, at batch 1: mean {millis(run.total_ms)} ms, p95 {p95}.")
    return lines + ([f"Cameras held: {run.streams}."] if run.streams is not None else [])


def _thresholds(run: Run, results: ResultTables, recipe: ShippedRecipe) -> list[str]:
    rows = [
        [
            row.class_name,
            f"{row.threshold:.3g}" if row.class_name in recipe.thresholds else "not a class of the model",
            share_with_interval(row.precision, row.precision_low, row.precision_high),
            share_with_interval(row.recall, row.recall_low, row.recall_high),
            rate_with_interval(row.false_positives_per_image),
            bias_with_interval(row.count_bias, row.count_bias_low, row.count_bias_high),
            rate_with_interval(row.count_mae, row.count_mae_low, row.count_mae_high),
            row.boxes,
        ]
        for row in results.thresholds[run.key]
    ]
    is_on_val = results.thresholds[run.key][0].chosen_on == "val"
    method = "were chosen on `val`" if is_on_val else "are judged by cross-fitting over groups"
    return [
        f"Thresholds {method}. The figures are those on the scored images, at an {overlap_name(run.task)} of 0.5.",
        "",
        *table(
            [
                "class",
                "threshold",
                "precision",
                "recall",
                "false positives per image",
                "count bias",
                "count error an image",
                "labels",
            ],
            rows,
        ),
    ]


def _provenance(run: Run, results: ResultTables, recipe: ShippedRecipe) -> list[str]:
    versions = ", ".join(f"{name} {version}" for name, version in json.loads(run.versions or "{}").items())
    hardware = [run.board, run.cpu, run.gpu, f"{run.threads} threads" if run.threads else None]
    return [
        f"Dataset {results.about.datasets[run.key.dataset].describe(run.key.dataset)}",
        f"Dataset hash: {run.dataset_sha256}.",
        f"Hardware: {', '.join(filter(None, hardware))}.",
        f"Libraries: {versions}.",
        f"Artifact: {recipe.artifact}, {run.key.format}, {run.input_size}, {millis(run.file_mb)} MB.",
        f"Artifact hash: {run.artifact_sha256}. Source hash: {run.source_sha256}.",
        f"Licence of the model: {run.licence or 'unknown'}.",
    ]


def model_card(run: Run, results: ResultTables, recipe: ShippedRecipe, trial: str) -> str:
    key = run.key
    verdicts = [[requirement_name(row.requirement), status(row), finding(row)] for row in results.verdicts[key]]
    weakest = [
        *_weakest(in_subgroups(results.subgroups.get(key, []))),
        *_weakest(on_classes(results.per_class.get(key, []))),
        *_weakest(under_corruptions(results.robustness.get(key, []))),
    ]
    sections = {
        "Figures": bullets(_figures(run)),
        "Requirements and checks": table(["requirement", "verdict", "finding"], verdicts),
        "Weakest conditions": bullets(weakest or ["No subgroup or class had enough labels to tell."]),
        "Warnings": bullets([warning.in_words for warning in run.warnings] or ["None."]),
        "Classes": _thresholds(run, results, recipe),
        "Data, hardware and licence": bullets(_provenance(run, results, recipe)),
        "Use": ["```sh", "pip install -r requirements.txt", f"python {SCRIPT} image.jpg", "```", "", plain(trial), ""],
    }
    lines = [
        f"# {plain(key.label)}",
        "",
        *bullets(standing(run, results)),
        "Figures in brackets are 95% intervals.",
        "",
    ]
    return "\n".join(lines + [line for title, body in sections.items() for line in (f"## {title}", "", *body)])
