"""The one name that people see for each figure, requirement, baseline and subgroup. Tables keep their ids."""

from collections.abc import Iterable

from detbench.base.errors import examples
from detbench.results.rows import Run
from detbench.results.wording import points, sentence, subgroup_name
from detbench.scoring.rows import SIZE_ATTRIBUTE, SubgroupRow

# By column of `comparison`.
FIGURES = {
    "map": "mAP",
    "map_corrected": "expected mAP",
    "production_map": "expected mAP in production",
    "map50": "mAP50",
    "box_map": "box mAP",
    "probiou_map": "ProbIoU mAP",
    "fold_map_min": "mAP on single folds",
    "baseline_margin": "lead over baseline",
    "judged_p95_ms": "p95 latency",
    "total_ms": "mean latency",
    "head_to_head_ms": "head-to-head latency",
    "preprocess_ms": "preprocess",
    "inference_ms": "inference",
    "postprocess_ms": "postprocess",
    "fps": "FPS",
    "streams": "cameras",
    "shipped_false_positives": "false positives per image",
    "file_mb": "file size",
}
# In a few words, for a legend.
MEANINGS = {
    "map_corrected": "on many more images (95% interval)",
    "baseline_margin": "over the best naive method",
    "head_to_head_ms": "timed in turns, so compare by it",
}
REQUIREMENTS = {
    "finished": "finished benchmark",
    "measured": "measurement",
    "leak": "leak check",
    "baseline": FIGURES["baseline_margin"],
    "collapsed": "subgroup check",
    "dead_class": "class check",
    "false_alarms": "false-alarm check",
    "coverage": "production coverage",
    "p95_ms": FIGURES["judged_p95_ms"],
    "streams": FIGURES["streams"],
    "map": FIGURES["map_corrected"],
    "production_map": FIGURES["production_map"],
    "map_loss": "mAP loss",
    "false_positives_per_image": FIGURES["shipped_false_positives"],
    "subgroup_retained": "mAP kept in subgroups",
    "corruption_retained": "mAP kept under corruption",
    "file_mb": FIGURES["file_mb"],
    "licences": "licence",
    # Only `detbench check` has these.
    "thresholds": "threshold check",
    "shared_images": "shared images",
    "shared_classes": "shared classes",
}
# Each has its name, and what it does.
BASELINES = {
    "prior": ("majority baseline", "puts the commonest class at its usual places, whatever the image shows"),
    "histogram": ("histogram baseline", "finds objects by their colours"),
    "template": ("template baseline", "matches averaged training crops"),
    "nearest": ("nearest-image baseline", "copies the labels of the most similar training image"),
}
_SUBGROUPS = {
    ("lighting", "dark"): "low light",
    ("lighting", "normal"): "normal light",
    ("lighting", "bright"): "bright light",
    ("sharpness", "softest fifth"): "the softest images",
    ("sharpness", "middle"): "medium sharpness",
    ("sharpness", "sharpest fifth"): "the sharpest images",
    ("crowding", "up to 3 objects"): "images of up to 3 objects",
    ("crowding", "4 to 10 objects"): "images of 4 to 10 objects",
    ("crowding", "over 10 objects"): "images of over 10 objects",
    ("occlusion (proxy: box overlap)", "overlapped"): "overlapping objects",
    ("occlusion (proxy: box overlap)", "clear"): "separate objects",
    ("occlusion", "occluded"): "occluded objects",
    ("occlusion", "visible"): "unoccluded objects",
}


def meanings(columns: Iterable[str]) -> list[str]:
    """A sentence for each of them that needs one."""
    return [sentence(f"{FIGURES[column]}: {MEANINGS[column]}") for column in columns if column in MEANINGS]


def requirement_name(requirement: str) -> str:
    """From the column `requirement` of `verdicts`. A class's own name may hold dots."""
    if requirement in REQUIREMENTS:
        return REQUIREMENTS[requirement]
    name, _, rate = requirement.removeprefix("classes.").rpartition(".")
    return f"{name} {rate.replace('_', ' ')}"


def baseline_name(model: str) -> str:
    return BASELINES[model][0] if model in BASELINES else f"{model} baseline"


def run_name(run: Run, axes: Iterable[str]) -> str:
    return baseline_name(run.key.model) if run.kind == "baseline" else run.key.name(axes)


def subgroup_in_words(attribute: str, value: str) -> str:
    """The user's own metadata keeps its names."""
    if attribute == SIZE_ATTRIBUTE:
        return f"{value} objects"
    return _SUBGROUPS.get((attribute, value), f"{attribute} = {value}")


def weakest_subgroup(rows: Iterable[SubgroupRow]) -> SubgroupRow | None:
    """The one with the lowest mAP, which the column `worst_subgroup` need not be."""
    return min((row for row in rows if row.map is not None), key=lambda row: row.map or 0.0, default=None)


def subgroup_from_id(name: str) -> str:
    """From `attribute = value`, as the columns `subject` and `worst_subgroup` hold it."""
    attribute, separator, value = name.partition(" = ")
    return subgroup_in_words(attribute, value) if separator else name


def in_subgroup(name: str) -> str:
    """As `subgroup_from_id`, with its preposition."""
    words = subgroup_from_id(name)
    return f"{'where' if words == name else 'in' if name.startswith('lighting = ') else 'on'} {words}"


def weaker(row: SubgroupRow) -> str:
    """Of a flagged subgroup, against random subsets of its size. Only a run that fails the check "collapses"."""
    where = in_subgroup(subgroup_name(row.attribute, row.value))
    return f"weaker {where}: {points(row.map)} against {points(row.map_expected)}"


def subgroup_warning(rows: Iterable[SubgroupRow]) -> list[str]:
    """One text for a run's flagged subgroups, if it has any."""
    flagged = [weaker(row) for row in rows if row.collapsed]
    return [examples(flagged, 3)] if flagged else []


def outcome(run: Run) -> str:
    """The one word for how it did. A skipped run is stored as `unsure`, though nothing of it was judged."""
    if run.status != "ok":
        return run.status
    return "recommended" if run.recommended else run.verdict or run.kind
