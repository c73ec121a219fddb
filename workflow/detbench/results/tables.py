"""Every result table, with the class of its rows. Files, schemas, merging and docs/results.md follow from these.

A row class's fields are its table's columns, in order. Its docstring begins "One row for each". A string under
fields documents those above it, back to the last string or blank line. A field that is added to a released table
needs the default None, which is what older results hold.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Generic, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from msgspec import Struct

from detbench.measure.steps import CameraRow, ThroughputRow
from detbench.results.about import About
from detbench.results.keys import AXES, RunKey
from detbench.results.rows import (
    CoverageRow,
    GalleryRow,
    LabelErrorRow,
    LeakageRow,
    LeakedPairRow,
    PaceRow,
    PictureRow,
    ProductionImageRow,
    RobustnessRow,
    Run,
    RunPairRow,
    SampleRow,
    ScoredImageRow,
    SplitRow,
    VerdictRow,
)
from detbench.scoring.rows import (
    ClassRow,
    ConfusionRow,
    EdgeCaseRow,
    ErrorRow,
    FoldRow,
    LowScoreRow,
    MatchRow,
    MistakesRow,
    ObjectRow,
    PartResamplesRow,
    ResamplesRow,
    SubgroupRow,
    ThresholdRow,
)

KEY_COLUMNS = ("run_id", "dataset", "split", "model", *AXES)
ID_ONLY = ("run_id",)
Row = TypeVar("Row", bound=Struct)


@dataclass(frozen=True)
class OnDisk(Generic[Row]):
    """One run's rows of a table that may not fit in memory: these row groups of a file, or all of them."""

    path: Path
    row_groups: tuple[int, ...] | None = None


@dataclass(kw_only=True)
class Tables:
    """A table held by run is written with `KEY_COLUMNS` before its own, unless its annotation names others."""

    comparison: Annotated[list[Run], KEY_COLUMNS] = field(default_factory=list)
    per_class: dict[RunKey, list[ClassRow]] = field(default_factory=dict)
    subgroups: dict[RunKey, list[SubgroupRow]] = field(default_factory=dict)
    pairwise: list[RunPairRow] = field(default_factory=list)
    robustness: dict[RunKey, list[RobustnessRow]] = field(default_factory=dict)
    errors: dict[RunKey, list[ErrorRow]] = field(default_factory=dict)
    confusion: dict[RunKey, list[ConfusionRow]] = field(default_factory=dict)
    worst_images: dict[RunKey, list[MistakesRow]] = field(default_factory=dict)
    edge_cases: dict[RunKey, list[EdgeCaseRow]] = field(default_factory=dict)
    splits: list[SplitRow] = field(default_factory=list)
    leakage: list[LeakageRow] = field(default_factory=list)
    leaked_pairs: list[LeakedPairRow] = field(default_factory=list)
    timing_samples: Annotated[dict[RunKey, list[SampleRow]], ID_ONLY] = field(default_factory=dict)
    resamples: Annotated[dict[RunKey, list[ResamplesRow]], ID_ONLY] = field(default_factory=dict)
    pictures: list[PictureRow] = field(default_factory=list)
    throughput: dict[RunKey, list[ThroughputRow]] = field(default_factory=dict)
    cameras: dict[RunKey, list[CameraRow]] = field(default_factory=dict)
    head_to_head: Annotated[dict[RunKey, list[PaceRow]], ID_ONLY] = field(default_factory=dict)
    verdicts: dict[RunKey, list[VerdictRow]] = field(default_factory=dict)
    thresholds: dict[RunKey, list[ThresholdRow]] = field(default_factory=dict)
    part_resamples: Annotated[dict[RunKey, list[PartResamplesRow]], ID_ONLY] = field(default_factory=dict)
    folds: dict[RunKey, list[FoldRow]] = field(default_factory=dict)
    coverage: list[CoverageRow] = field(default_factory=list)
    production_images: list[ProductionImageRow] = field(default_factory=list)
    label_errors: list[LabelErrorRow] = field(default_factory=list)
    gallery: list[GalleryRow] = field(default_factory=list)
    objects: dict[RunKey, OnDisk[ObjectRow]] = field(default_factory=dict)
    low_score_objects: Annotated[dict[RunKey, OnDisk[LowScoreRow]], ID_ONLY] = field(default_factory=dict)
    matches: Annotated[dict[RunKey, OnDisk[MatchRow]], ID_ONLY] = field(default_factory=dict)
    scored_images: list[ScoredImageRow] = field(default_factory=list)


@dataclass
class DescribedTables(Tables):
    about: About


class Table(NamedTuple):
    name: str
    row: type[Struct]
    is_by_run: bool
    key_columns: tuple[str, ...]
    is_on_disk: bool


def _table(name: str, annotation: object) -> Table:
    holder, *named = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
    is_by_run = get_origin(holder) is dict
    rows = get_args(holder)[1] if is_by_run else holder
    key_columns = named[0] if named else KEY_COLUMNS if is_by_run else ()
    return Table(name, get_args(rows)[0], is_by_run, key_columns, get_origin(rows) is OnDisk)


TABLES = {name: _table(name, hint) for name, hint in get_type_hints(Tables, include_extras=True).items()}
