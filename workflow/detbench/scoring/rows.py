"""What the steps that score return. The planner imports this, so it stays light.

A class whose docstring begins "One row for each" is a result table's row: results/tables.py says how to write one.
"""

from typing import Annotated, Literal, NamedTuple

from msgspec import field

from detbench.base.records import Record
from detbench.scoring.thresholds.goals import Goal

Float32 = Annotated[float, "float32"]
NEAR_ZERO = 0.02
SMALL_DIFFERENCE = 0.01
SIZE_ATTRIBUTE = "object size"
LOWEST_LISTED_SCORE = 0.05
Outcome = Literal["hit", "missed", "false_positive", "ignored"]


def is_near_zero(mean_ap: float | None) -> bool:
    return mean_ap is not None and mean_ap < NEAR_ZERO


class Rate(NamedTuple):
    """With its 95% interval."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class CocoFigures(Record, frozen=True):
    """The twelve figures, in the order that pycocotools prints them. One that does not exist is None."""

    map: float | None
    map50: float | None
    map75: float | None
    map_small: float | None
    map_medium: float | None
    map_large: float | None
    mar_1: float | None
    mar_10: float | None
    mar: float | None
    mar_small: float | None
    mar_medium: float | None
    mar_large: float | None


class Interval(Record, frozen=True):
    """mAP without the small-sample bias, and its 95% interval. With too few groups there is neither."""

    corrected: float | None = None
    low: float | None = None
    high: float | None = None


class OperatingPoint(Record, frozen=True):
    threshold: float
    precision: float | None
    recall: float | None
    false_positives_per_image: float


# Most serious first.
WarningKind = Literal[
    "failed", "near_zero", "misread", "leak", "likely_leak", "not_measured", "predictions", "boxes_only",
    "missing_classes", "baseline", "collapsed", "precision", "published", "timing", "skipped", "detection_cap",
    "no_interval", "unknown_training", "threshold", "image_size", "small_sample", "note",
]  # fmt: skip


class RunWarning(Record, frozen=True):
    """Decisions go by the `kind` alone."""

    kind: WarningKind
    text: str

    @property
    def in_words(self) -> str:
        """Where nothing else tells its kind."""
        return f"leak: {self.text}" if self.kind == "leak" else self.text


class Box(Record, frozen=True):
    """In image pixels. A label has no `score`."""

    class_name: str = field(name="class")
    x: float
    y: float
    width: float
    height: float
    score: float | None


class JudgedBox(Box, frozen=True):
    outcome: Outcome


class ObjectRow(Record, frozen=True):
    """One row for each run, and each label or detection at `conf_speed`."""

    file: str
    class_name: str = field(name="class")
    x: Float32
    y: Float32
    width: Float32
    height: Float32

    score: float | None
    """null for a label that is missed or ignored"""
    outcome: Outcome
    """`hit`, `missed`, `false_positive` or `ignored`, at IoU 0.5. A hit is one row, with the detection's box"""
    error_type: str | None
    """as in `errors`. A missed label has none where a class or localisation error accounts for it"""
    label_id: int | None
    label_class: str | None
    """the label that it is, hit or nearly hit, by its id in `labels/`"""
    shape: str | None = None
    """its mask, keypoints or rotated box, as JSON with the [keys of `detections/`](tasks.md#saved-predictions)"""
    area: Float32 | None = None
    """of a detection's box or shape, in pixels"""


class LowScoreRow(ObjectRow, frozen=True):
    """One row for each run, and each detection with a score from 0.05 up to `conf_speed`."""


class ClassRow(Record, frozen=True):
    """One row for each run and class."""

    class_name: str = field(name="class")
    boxes: int
    ap: float | None
    ap50: float | None
    precision: float | None
    recall: float | None
    f1: float | None

    pr_curve: list[Float32] | None
    """precision at 101 recalls, IoU 0.5"""
    max_recall: float | None = None
    max_recall_low: float | None = None
    max_recall_high: float | None = None
    """the share of its labels that is found at any score and IoU 0.5, with its interval"""
    ar: float | None = None
    """COCO's average recall"""


class ThresholdRow(Record, frozen=True):
    """One row for each run and class."""

    class_name: str = field(name="class")
    threshold: float

    precision: float | None
    precision_low: float | None
    precision_high: float | None
    recall: float | None
    recall_low: float | None
    recall_high: float | None
    """what it gives on the scored split at IoU 0.5, with intervals"""
    boxes: int

    chosen_on: Literal["val", "cross_fit"]
    """`val`, or [`cross_fit`](verdicts.md#thresholds-by-class)"""
    min_precision: float | None
    min_recall: float | None
    max_count_bias: float | None = None
    """the requirements that it was chosen for"""
    count_bias: float | None = None
    count_bias_low: float | None = None
    count_bias_high: float | None = None
    """detections over labels, less 1"""
    count_mae: float | None = None
    count_mae_low: float | None = None
    count_mae_high: float | None = None
    """the mean absolute error of an image's count"""
    false_positives_per_image: float | None = None
    false_positives_per_image_low: float | None = None
    false_positives_per_image_high: float | None = None

    @property
    def goal(self) -> Goal:
        return Goal(self.min_precision, self.min_recall, self.max_count_bias)


class Thresholds(Record, frozen=True):
    """`false_positives_per_image` is of all the classes together."""

    classes: list[ThresholdRow]
    false_positives_per_image: Rate = Rate()


class MatchRow(Record, frozen=True):
    """One row for each run of a model, and each detection at any score or label that none hit."""

    class_name: str = field(name="class")

    image: int
    group: int
    """numbered from 0 among those that are scored"""
    score: float | None
    outcome: Outcome
    """as in `objects`. `check` counts these at any threshold"""


class SubgroupRow(Record, frozen=True):
    """One row for each run, attribute and value."""

    attribute: str
    value: str
    images: int
    boxes: int
    map: float | None = None
    map_corrected: float | None = None
    map_low: float | None = None
    map_high: float | None = None

    map_expected: float | None = None
    """what random subsets of its size score"""
    collapsed: bool = False
    note: str | None = None

    retained: float | None = None
    retained_low: float | None = None
    retained_high: float | None = None
    """`map` over `map_expected`, with its interval"""


class FoldRow(Record, frozen=True):
    """One row for each run and fold."""

    fold: int
    images: int
    groups: int
    boxes: int

    map: float | None
    """on that fold alone, over the classes that it has"""


class PairRow(Record, frozen=True, gc=False):
    """One row for each pair of runs on a dataset."""

    a: str
    b: str

    diff: float
    diff_low: float | None
    diff_high: float | None
    """mAP of a - b, with its interval"""

    @property
    def is_clear(self) -> bool:
        return self.diff_low is not None and self.diff_high is not None and not self.diff_low <= 0 <= self.diff_high

    @property
    def is_tie(self) -> bool:
        """A wide interval makes no tie of a large difference."""
        return self.diff_low is not None and not self.is_clear and abs(self.diff) <= SMALL_DIFFERENCE


class ErrorRow(Record, frozen=True):
    """One row for each run and error type."""

    type: str
    count: int

    map50_lost: float
    """what fixing them would gain"""


class ConfusionRow(Record, frozen=True):
    """One row for each run, true class and predicted class."""

    true_class: str | None
    predicted_class: str | None
    """null is the background"""
    count: int


class MistakesRow(Record, frozen=True):
    """One row for each run, and each of its 20 images with most mistakes."""

    file: str
    missed: int
    false_positives: int


class EdgeCaseRow(Record, frozen=True):
    """One row for each run and image."""

    file: str

    missed: int | None
    false_positives: int | None
    """where it is labelled"""
    boxes: list[Box]
    """those found"""
    objects: list[JudgedBox] | None = None
    """where it is labelled: each hit, miss and false positive"""


class ResamplesRow(Record, frozen=True):
    """One row for each run."""

    groups: float
    """their effective number"""
    replicates: list[float]
    """the mAP of each resample, which `merge` pairs"""


class PartResamplesRow(Record, frozen=True, gc=False):
    """One row for each run, and each class or subgroup with an interval."""

    attribute: str | None
    """null for a class"""
    value: str

    groups: float
    """how many hold it; for a subgroup, their effective number"""
    replicates: bytes
    ar_replicates: bytes = b""
    """its mAP or AP, and a class's AR, in up to 200 resamples, as little-endian float32, which `check` pairs"""


class Score(Record, frozen=True):
    """All that is said of one run's accuracy. A list with a table's name gives the run's rows of it.

    `operating_point` is chosen on val, and measured on test.
    """

    figures: CocoFigures
    interval: Interval
    map_at_speed_conf: float | None
    worst_subgroup: SubgroupRow | None
    operating_point: OperatingPoint | None
    warnings: list[RunWarning]
    resamples: ResamplesRow | None
    per_class: list[ClassRow]
    subgroups: list[SubgroupRow]
    errors: list[ErrorRow]
    confusion: list[ConfusionRow]
    worst_images: list[MistakesRow]
    thresholds: Thresholds
    part_resamples: list[PartResamplesRow]
    folds: list[FoldRow] = []
    box_map: float | None = None
    probiou_map: float | None = None


class CorruptionScore(Record, frozen=True):
    map: float | None
    interval: Interval
    resamples: ResamplesRow | None


class Reweighted(Record, frozen=True):
    """There is no `map` where the scored images do not cover production."""

    map: float | None = None
    interval: Interval = Interval()


class EdgeCases(Record, frozen=True):
    images: list[EdgeCaseRow]


class LeakageGap(Record, frozen=True):
    map_leaky: float
    map_grouped: float
    gap: float
    gap_low: float | None = None
    gap_high: float | None = None
