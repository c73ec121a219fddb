"""The data that the page's scripts read. `python tests/page_types.py` turns these classes into their types."""

from typing import Literal

from msgspec import Struct

from detbench.measure.steps import CameraRow, ThroughputRow
from detbench.report.load_section import LoadSection
from detbench.results.rows import (
    CoverageRow,
    Crop,
    LabelErrorRow,
    LeakageRow,
    LeakedPairRow,
    RobustnessRow,
    Run,
)
from detbench.scoring.rows import Box, ErrorRow, FoldRow, Outcome, SubgroupRow
from detbench.verdict.row_words import Status


class Sentence(Struct):
    """It opens the section `view`. One with a `hardware` is shown only with that entry."""

    view: str
    text: str
    hardware: str | None = None


class Mark(Struct):
    """How a run does on one requirement: `text` is its figure or its name, and `note` the reason."""

    status: Status
    text: str
    note: str


class Requirement(Struct):
    name: str
    limit: str


class RunLine(Struct):
    """`series` is its name without the input size, and `argument` its id as a shell takes it.

    Runs of one `family` differ only in their `variant`: the format or the hardware.
    `outcome` is the one word for how it did. `cells` follow the summary's `requirements`.
    """

    id: str
    name: str
    series: str
    family: str
    variant: str
    argument: str
    outcome: str
    on_front: bool
    is_paired: bool
    weakest: str | None
    weakest_map: float | None
    row: Run
    cells: list[list[Mark]]


class Answer(Struct):
    """`run` is the place of the recommended run, or else of the nearest. `verdict` is the two before it as one."""

    hardware: str | None
    run: int
    headline: str
    reason: str
    verdict: str
    stated: list[Mark]
    losers: list[str]


class Summary(Struct):
    """All that the first screen and the table need of one dataset. `baselines` say what each of them does."""

    name: str
    description: str
    images: int
    sha256: str
    most_p95_ms: float | None
    least_map: float | None
    answers: list[Answer]
    requirements: list[Requirement]
    runs: list[RunLine]
    baselines: list[str]
    urgent: list[str]
    remarks: list[str]
    sentences: list[Sentence]


class Project(Struct):
    """`results` is their folder as a shell takes it, and `figures` has the name of each column of a run."""

    results: str
    figures: dict[str, str]
    summaries: list[Summary]


class ClassFigures(Struct, array_like=True):
    ap: float | None
    precision: float | None
    recall: float | None


class Confusion(Struct):
    """Rows are labels and columns detections. After `classes` come the other classes, then the background."""

    classes: list[int]
    counts: list[list[int]]


class Counts(Struct, array_like=True):
    """One class in one subgroup, where -1 is all. Detections go by the last of the thresholds that each reaches."""

    subgroup: int
    label: int
    labels: int
    hits: list[int]
    false_positives: list[int]


class Found(Struct, array_like=True, gc=False):
    """`step` is the last threshold that it reaches. `outcome` and `error` are places in the page's lists, or -1.

    `subgroups` has a bit for each of the `label_subgroups`. `path` draws its mask, keypoints or rotated box.
    """

    label: int
    x: int
    y: int
    width: int
    height: int
    percent: int
    step: int
    outcome: int
    error: int
    label_id: int
    subgroups: int
    path: str


class RunObjects(Struct):
    """`boxes` has a list for each image of the gallery, by falling score. `found` counts its hits."""

    counts: list[Counts]
    found: int
    boxes: list[list[Found]]


class RunDetails(Struct):
    """`classes` and `subgroups` follow the lists of the same names in `Details`."""

    classes: list[ClassFigures]
    subgroups: list[SubgroupRow]
    curve: list[float]
    errors: list[ErrorRow]
    missed: int
    confusion: Confusion
    robustness: list[RobustnessRow]
    folds: list[FoldRow]
    throughput: list[ThroughputRow]
    cameras: list[CameraRow]
    objects: RunObjects | None


class Pairs(Struct):
    """Each list has an entry for every two of the first `runs` runs, in the order 1-0, 2-0, 2-1, 3-0 and so on.

    A margin is half of a 95% interval; those of classes and subgroups are in hundredths of a point, and -1 for none.
    A time ratio's interval is the ratio divided and multiplied by its factor.
    """

    runs: int
    margins: list[float | None]
    time_factors: list[float | None]
    found_by_both: list[int]
    class_margins: list[list[int] | None]
    subgroup_margins: list[list[int] | None]


class Part(Struct):
    """A class or subgroup. Pictures and the address know it by its `key`."""

    key: str
    name: str
    boxes: int


class Label(Struct, array_like=True):
    label: int
    x: int
    y: int
    width: int
    height: int
    label_id: int
    counted: bool
    subgroups: list[str]
    path: str


class Details(Struct):
    """The rest of one dataset's figures. `classes` go from the commonest, and `labels` follow the gallery.

    `runs` are the scored ones, which come first in the summary.
    """

    classes: list[Part]
    subgroups: list[Part]
    runs: list[RunDetails]
    pairs: Pairs
    thresholds: list[float]
    speed_step: int
    outcomes: list[Outcome]
    error_types: list[str]
    label_subgroups: list[str]
    labels: list[list[Label]]
    label_errors: list[LabelErrorRow]
    label_error_count: int
    leaked_pairs: list[LeakedPairRow]
    leaked_pair_count: int
    pairs_with_train: int
    leakage: list[LeakageRow]
    coverage: list[CoverageRow]
    load: LoadSection | None


class Photo(Struct):
    """`conditions` are its `subgroups` in words."""

    file: str
    width: int
    height: int
    jpeg: bytes
    crops: list[Crop] = []
    subgroups: list[str] = []
    conditions: list[str] = []


class JudgedBox(Struct):
    kind: Outcome | Literal["label", "detection"]
    box: Box


class Panel(Struct):
    title: str
    boxes: list[JudgedBox]


class Picture(Struct):
    section: str
    caption: str
    photo: Photo
    panels: list[Panel]


class Photos(Struct):
    gallery: list[Photo]
    pictures: list[Picture]
