"""The rows that the merge makes itself. The others come whole from scoring/rows.py."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from detbench.base.records import Record
from detbench.geometry.tasks import Task
from detbench.results.keys import RunKey
from detbench.scoring.rows import Box, Outcome, PairRow, RunWarning, WarningKind

Status = Literal["ok", "skipped", "failed"]
Verdict = Literal["pass", "unsure", "fail"]
# Of a figure whose interval does not decide, the first three say how it measured beside its limit.
Doubt = Literal["met", "near_miss", "far_short", "disturbed", "not_measured"]


class Run(Struct, forbid_unknown_fields=True, kw_only=True):
    """One row for each run."""

    key: RunKey

    kind: Literal["model", "baseline"]
    """`model` or `baseline`"""
    status: Status = "ok"
    """`ok`, `skipped` or `failed`, of its accuracy and timing. A failed row keeps what was measured."""
    note: str | None = None
    """every cause and warning"""
    input_size: str | None = None
    images: int | None = None
    """the size that the model took, and the images scored"""
    rank: int | None = None
    """ties share a rank: runs within a point of each other, and not clearly apart"""
    map: float | None = None
    map50: float | None = None
    map75: float | None = None
    map_small: float | None = None
    map_medium: float | None = None
    map_large: float | None = None
    """the plain COCO figures"""
    map_corrected: float | None = None
    map_low: float | None = None
    map_high: float | None = None
    """mAP without the small-sample bias, and its 95% interval"""
    map_at_speed_conf: float | None = None
    """mAP of the detections that timing keeps"""
    mar: float | None = None
    """COCO's mean recall"""
    tied_with: str | None = None
    """the models that it ties with"""
    best_baseline: str | None = None
    baseline_margin: float | None = None
    baseline_margin_low: float | None = None
    baseline_margin_high: float | None = None
    """the paired margin over the best baseline"""
    worst_subgroup: str | None = None
    worst_subgroup_map: float | None = None
    """the largest shortfall from `map_expected`, size aside"""
    preprocess_ms: float | None = None
    inference_ms: float | None = None
    postprocess_ms: float | None = None
    total_ms: float | None = None
    total_p50_ms: float | None = None
    total_p95_ms: float | None = None
    total_p99_ms: float | None = None
    fps: float | None = None
    total_ms_low: float | None = None
    total_ms_high: float | None = None
    """means, percentiles, and the interval over `repeats`"""
    threshold: float | None = None
    threshold_precision: float | None = None
    threshold_recall: float | None = None
    false_positives_per_image: float | None = None
    """the threshold chosen on `val`, and what it gives on `test`"""
    fp32_diff: float | None = None
    fp32_diff_low: float | None = None
    fp32_diff_high: float | None = None
    fp32_retained: float | None = None
    """against the model at fp32; flagged under 99%; null for a file that came as fp16 or int8"""
    mpc: float | None = None
    rpc: float | None = None
    """mean mAP under corruption, and its share of the clean one"""
    published_map: float | None = None
    """for a `native` run on all of val2017; flagged beyond 0.5 points"""
    parameters: int | None = None
    file_mb: float | None = None
    """the size of what you would ship"""
    peak_memory_mb: float | None = None
    """of the timing process, libraries included"""
    other_cpu_load: float | None = None
    gpu_clock_mhz: float | None = None
    gpu_energy_mj: float | None = None
    gpu_memory_mb: float | None = None
    gpu_throttled: bool | None = None
    gpu_other_processes: int | None = None
    """the machine's health during timing: see [formats.md](formats.md#readings-and-warnings)"""
    threads: int | None = None
    """those that timing used"""
    licence: str | None = None
    """the config's, else what the model's file or Hugging Face card declares; a note says if they differ"""
    source_sha256: str | None = None
    artifact_sha256: str | None = None
    dataset_sha256: str | None = None
    machine: str | None = None
    cpu: str | None = None
    gpu: str | None = None
    versions: str | None = None
    protocol: str | None = None
    """where the row came from"""
    warnings: list[RunWarning] = []
    """the parts of `note`, each with its `kind` and `text`"""
    timed_at: datetime | None = None
    """when the timing began, in UTC; it may be from an earlier run"""
    streams: int | None = None
    """the most cameras that it holds, at its best batch size and number of workers: see [load.md](load.md#cameras)"""
    head_to_head_ms: float | None = None
    """its total time in turns with the other runs of its hardware entry; compare runs by this"""
    total_p95_ms_low: float | None = None
    total_p95_ms_high: float | None = None
    """the 95% interval of `judged_p95_ms`, from all its timings and turns"""
    verdict: Verdict | None = None
    """`pass`, `unsure` or `fail`: the worst of its [verdicts](verdicts.md); null for a baseline"""
    recommended: bool | None = None
    """true for at most one run of a dataset and hardware entry"""
    fold_map_min: float | None = None
    fold_map_max: float | None = None
    fold_map_sd: float | None = None
    """the spread of its mAP over the [folds](training.md#folds)"""
    production_map: float | None = None
    production_map_corrected: float | None = None
    production_map_low: float | None = None
    production_map_high: float | None = None
    """as `map` and `map_corrected`, [weighted to production's mix](production.md); null where that is not covered"""
    shipped_false_positives: float | None = None
    shipped_false_positives_low: float | None = None
    shipped_false_positives_high: float | None = None
    """for each image, at the [thresholds that `ship` writes](verdicts.md#thresholds-by-class), with a 95% interval"""
    judged_p95_ms: float | None = None
    """`total_p95_ms` or, where other load slowed its timing, the p95 of its other timings and turns"""
    timing_disturbed: bool | None = None
    """whether any of its timings or turns was [disturbed](methodology.md#disturbed-timings)"""
    load_ms: float | None = None
    """from the start of the timing process to its first boxes, with the files in the disk cache"""
    board: str | None = None
    """the machine's make and model, where it gives them"""
    temperature_c: float | None = None
    throttled: bool | None = None
    """its hottest sensor during timing, and whether heat or power [slowed it](boards.md#heat-and-power)"""
    accelerator: str | None = None
    accelerator_share: float | None = None
    """the [accelerator](accelerators.md), and the share of the graph's operators that it took"""
    cuda_graphs: bool | None = None
    """whether inference was replayed as a CUDA graph; null off CUDA"""
    task: Task | None = None
    """[what `map` and every other figure of accuracy judge](tasks.md)"""
    box_map: float | None = None
    """the mAP of its upright boxes, which under `detect` is `map`"""
    probiou_map: float | None = None
    """under `obb`, the mAP with ProbIoU in place of IoU, as Ultralytics measures overlap"""

    def warning(self, kind: WarningKind) -> str | None:
        """The text of its first warning of that kind."""
        return next((warning.text for warning in self.warnings if warning.kind == kind), None)

    def warn(self, kind: WarningKind, text: str) -> None:
        if (warning := RunWarning(kind, text)) not in self.warnings:
            self.warnings.append(warning)


class VerdictRow(Record, frozen=True):
    """One row for each run of a model, and each requirement or built-in check."""

    requirement: str
    """the config's key, such as `map` or `classes.person.recall`, or the check's name"""
    verdict: Verdict

    note: str
    """the finding, in words"""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    limit: float | None = None
    """the figure, its 95% interval, and what it is held to; mAP is a fraction"""
    subject: str | None = None
    """the class, subgroup or corruption that decided it"""
    remedy: str | None = None
    """what would settle an `unsure`"""
    waived: bool = False
    """it passes only because of `allow`"""
    doubt: Doubt | None = None
    """[why it is `unsure`](verdicts.md#unsure)"""


class RunPairRow(PairRow, frozen=True, gc=False):
    """One row for each pair of runs on a dataset."""

    time_ratio: float | None = None
    time_ratio_low: float | None = None
    time_ratio_high: float | None = None
    """the time of a over that of b, with its 95% interval, where they were timed head to head"""


class PaceRow(Record, frozen=True):
    """One row for each run that was timed head to head."""

    scale: str
    """the same for runs whose timing groups are linked; only those have a `time_ratio`"""
    rounds: int
    """of its first timing group"""
    errors: list[float]
    """the distance between two runs' is half the 95% interval of the log of their ratio"""


class RobustnessRow(Record, frozen=True):
    """One row for each run, corruption and severity."""

    corruption: str
    severity: int
    map: float | None
    map_corrected: float | None
    map_low: float | None
    map_high: float | None

    retained: float | None
    retained_low: float | None = None
    retained_high: float | None = None
    """its share of the clean mAP, with a paired interval"""


class SampleRow(Record, frozen=True, gc=False):
    """One row for each run and timed iteration."""

    file: str
    repeat: int
    preprocess_ms: float
    inference_ms: float
    postprocess_ms: float


class DatasetRow(Record, frozen=True):
    """A row that belongs to a dataset, and to none of its runs."""

    dataset: str

    @property
    def subject(self) -> str:
        """`merge` takes a dataset's rows on one subject from the first folder that has any."""
        raise NotImplementedError


class SplitRow(DatasetRow, frozen=True, gc=False):
    """One row for each dataset and image."""

    file: str
    group: str
    split: str

    @property
    def subject(self) -> str:
        return self.file


class Condition(Record, frozen=True):
    attribute: str
    value: str


class LabelsIn(Condition, frozen=True):
    label_ids: list[int]


class ScoredImageRow(DatasetRow, frozen=True, gc=False):
    """One row for each dataset and scored image."""

    file: str
    sha256: str
    """by which [other results](check.md#against-other-results) know the same image"""
    subgroups: list[Condition]
    occluded: list[int]
    difficult: list[int]
    """its labels that are so marked, by their ids in `labels/`"""
    ignored_regions: list[list[float]]
    """the boxes of `ignore_classes`"""
    checked_classes: list[str] | None
    """under federated labels, those that can have false positives in it"""
    label_subgroups: list[LabelsIn] | None = None
    """its labels of each size, and with and without occlusion"""

    @property
    def subject(self) -> str:
        return self.file


class LeakageRow(DatasetRow, frozen=True):
    """One row for each dataset and model."""

    model: str

    map_leaky: float | None = None
    map_grouped: float | None = None
    """split by frame, and by group"""
    gap: float | None = None
    gap_low: float | None = None
    gap_high: float | None = None
    note: str | None = None

    @property
    def subject(self) -> str:
        return self.model


class LeakedPairRow(DatasetRow, frozen=True):
    """One row for each held-out image with a near-duplicate."""

    file: str
    split: str
    other_file: str
    other_split: str
    similarity: float
    exact: bool

    @property
    def subject(self) -> str:
        return self.file


class CoverageRow(DatasetRow, frozen=True):
    """One row for each dataset with `production`, and each condition."""

    condition: str
    attribute: str
    value: str
    """such as `lighting: dark`, and its two parts"""

    production_share: float
    scored_share: float
    production_images: int
    scored_images: int

    differs: bool
    """by more than chance"""
    covered: bool
    """false where too few scored images have it to stand for its share of production"""

    @property
    def subject(self) -> str:
        return "coverage"


class ProductionImageRow(DatasetRow, frozen=True):
    """One row for each dataset and sampled production image."""

    file: str
    """a video's frame is `FILE#frame=N`"""
    nearest_file: str
    similarity: float
    """the scored image that it is most like"""
    cluster: str

    label_rank: int | None
    """from 1, for those most worth labelling"""

    @property
    def subject(self) -> str:
        return "coverage"


class Panel(Record, frozen=True):
    title: str
    boxes: list[Box]


class PictureRow(DatasetRow, frozen=True):
    """One row for each image in the report, outside its gallery."""

    section: str
    file: str
    caption: str
    width: int
    height: int

    jpeg: bytes
    panels: list[Panel]
    """a small copy, and its boxes"""
    outcomes: list[list[Outcome]] | None = None
    """of each panel's boxes, where they were matched"""

    @property
    def subject(self) -> str:
        return self.section


class LabelErrorRow(DatasetRow, frozen=True, gc=False):
    """One row for each object that several models agree on and the labels lack, likeliest first."""

    file: str
    class_name: str = field(name="class")
    x: float
    y: float
    width: float
    height: float

    models: int
    score: float
    """how many found it, and their mean score"""
    label_class: str | None
    """of the label that is there, if it has another class"""
    image_width: int | None = None
    image_height: int | None = None

    @property
    def subject(self) -> str:
        return "label errors"


class GalleryLabel(Box, frozen=True):
    """One that is not `counted` is a crowd, is marked as difficult, or lacks keypoints."""

    label_id: int
    counted: bool
    subgroups: list[str]


class Crop(Record, frozen=True):
    """A sharper copy of one region, which is given in image pixels."""

    x: int
    y: int
    width: int
    height: int
    jpeg: bytes


class GalleryRow(DatasetRow, frozen=True):
    """One row for each image in the report's gallery, most telling first."""

    file: str
    width: int
    height: int
    subgroups: list[str]
    labels: list[GalleryLabel]

    jpeg: bytes
    crops: list[Crop]
    """a smaller copy, and sharper ones around its small objects"""
    shapes: list[str] | None = None
    """those of its labels, as in `objects`"""

    @property
    def subject(self) -> str:
        return "gallery"
