"""What a results folder says of itself as a whole. It is kept in the metadata of comparison.parquet."""

from msgspec import Struct

from detbench.base.errors import examples
from detbench.data.labels.caps import COCO_CAPS, NO_CAP, Caps, Density
from detbench.geometry.tasks import SHAPE_NAMES, Task
from detbench.results.inputs import Inputs
from detbench.results.manifest import Scalar
from detbench.results.requirements import Requirements

CLASSES_NAMED = 10
GENERATED = "Its images are generated: the figures are really measured, but say nothing of real parts."
FEDERATED = "Its labels are federated, as in LVIS: a class has false positives only in images that were checked for it."


# These are no `Record`s, which would refuse a field that a later release has added.
class AuditCounts(Struct, frozen=True):
    images: int
    boxes: int
    groups: int
    held_out: int
    held_out_sharing_group: int | None
    held_out_near_duplicates: int
    held_out_exact_copies: int
    near_duplicates: int
    groups_crossing_splits: int
    pairs: int
    faults: dict[str, int]
    fault_files: dict[str, list[str]] = {}


class ProductionFacts(Struct, frozen=True):
    """`images` were drawn from `frames`. `gaps` and `shifts` are a `Coverage`'s, or `failure` says why not."""

    images: int = 0
    frames: int = 0
    gaps: list[str] = []
    shifts: list[str] = []
    notes: list[str] = []
    failure: str | None = None


class DatasetFacts(Struct, frozen=True, omit_defaults=True):
    """`images` and `groups` count the scored split. An unreadable dataset has only `task` and the first three."""

    generated: bool
    is_all_of_val2017: bool
    split_without_groups: bool
    notes: list[str] = []
    split: str | None = None
    images: int = 0
    groups: int = 0
    sha256: str | None = None
    audit: AuditCounts | None = None
    where: dict[str, list[str]] = {}
    score_classes: list[str] = []
    ignored_classes: list[str] = []
    is_federated: bool = False
    metadata: list[str] = []
    folds: int = 0
    scenes: str | None = None
    production: ProductionFacts | None = None
    caps: Caps = COCO_CAPS
    task: Task = "detect"
    keypoint_sigmas: list[float] = []

    def describe(self, name: str) -> str:
        if not self.images:
            return f"{name}: could not be read."
        scored = "all scored" if self.split == "all" else f"the {self.split} split"
        if self.where:
            kept = ", and ".join(f"{column} is {' or '.join(values)}" for column, values in self.where.items())
            scored = f"{'those' if self.split == 'all' else scored} where {kept}"
        folds = f" and {self.folds} folds" if self.folds else ""
        sentences = [f"{name}: {self.images:,} images in {self.groups:,} groups{folds}, {scored}."]
        if self.task != "detect":
            sentences.append(f"mAP is that of the {SHAPE_NAMES[self.task]}.")
        if self.score_classes:
            sentences.append(f"Scored classes: {examples(self.score_classes, CLASSES_NAMED)}.")
        if self.ignored_classes:
            sentences.append(f"Ignored, as crowd regions: {examples(self.ignored_classes, CLASSES_NAMED)}.")
        if (caps := self.caps) != Density().caps(self.task):
            of_a_class = "" if caps.max_detections == NO_CAP else f", and {caps.max_detections:,} of one class"
            sentences.append(f"Caps for an image: {caps.max_boxes:,} boxes{of_a_class}.")
        return " ".join(
            sentences + ([FEDERATED] if self.is_federated else []) + ([GENERATED] if self.generated else [])
        )


class About(Struct, frozen=True):
    """`config` is only shown. `started` is when the run began, in seconds since 1970.

    `corruption_trials` counts the pairs of a corruption and a severity that each run was to be scored under.
    `interrupted` and `inputs` are None before format version 3.
    """

    protocol: dict[str, Scalar]
    config: dict[str, object]
    command: str
    datasets: dict[str, DatasetFacts]
    started: float | None = None
    requirements: Requirements = Requirements()
    corruption_trials: int = 0
    interrupted: bool | None = None
    inputs: Inputs | None = None
