"""The settings of the steps that score. The planner imports this, so it stays light."""

from typing import Literal

from detbench.base.records import Record
from detbench.engine.steps import Step
from detbench.models.steps import Provenance
from detbench.scoring.predictions.form import Form
from detbench.scoring.rows import CorruptionScore, EdgeCases, LeakageGap, Reweighted, Score, Thresholds
from detbench.scoring.thresholds.goals import Goal

# Loaded by name, as it brings the runtimes, which only the score of a model may need.
PREPROCESSING_SEARCH = "detbench.autodetect.preprocessing.advice"
MadeBy = Literal["model", "predictions", "baseline"]


class Resamples(Record, frozen=True):
    count: int
    seed: int


class ReadPredictionsSettings(Record, frozen=True):
    path: str
    name: str
    ties: str
    nms_iou: float
    form: Form = Form()


class ScoreSettings(Record, frozen=True):
    """`classes`, here and below, renames the detections' classes, many to one.

    `trained_on` is the config's, or `split` for a baseline. One that `is_fitted` has also seen what the workflow
    trained it on. `exports` is the record of exported splits, for `trained_on: exported`. `made_by` decides what a
    diagnosis tries; a baseline gets none. `max_box_detections` is the cap for `box_map`.
    """

    classes: dict[str, str]
    trained_on: str | None
    conf_speed: float
    max_detections: int
    resamples: Resamples
    min_precision: float | None = None
    engine: str = "fast"
    exports: str | None = None
    made_by: MadeBy = "model"
    is_fitted: bool = False
    max_box_detections: int = 100
    with_subgroups: bool = True


class JoinSettings(Record, frozen=True):
    """`folds` has that of each shard."""

    folds: list[int]


class ProductionSettings(Record, frozen=True):
    classes: dict[str, str]
    max_detections: int
    resamples: Resamples


class ThresholdSettings(Record, frozen=True):
    classes: dict[str, str]
    goals: dict[str, Goal]
    conf_speed: float
    max_detections: int
    seed: int
    min_precision: float | None = None


class CorruptionSettings(Record, frozen=True):
    classes: dict[str, str]
    name: str
    severity: int
    max_detections: int
    resamples: Resamples


class EdgeCaseSettings(Record, frozen=True):
    """`label_classes` renames the classes of the edge cases' own labels, as the dataset's are renamed."""

    classes: dict[str, str]
    label_classes: dict[str, str]
    conf_speed: float
    max_detections: int


class LeakageSettings(Record, frozen=True):
    classes: dict[str, str]
    max_detections: int
    resamples: Resamples


READ_PREDICTIONS = Step(
    "detbench.scoring.predictions.read_predictions", ReadPredictionsSettings, Provenance, "predictions"
)
JOIN_FOLDS = Step("detbench.scoring.join_folds", JoinSettings, Provenance, "predictions")
SCORE = Step("detbench.scoring.score", ScoreSettings, Score, "scores")
CHOOSE_THRESHOLDS = Step("detbench.scoring.thresholds.choose_thresholds", ThresholdSettings, Thresholds, "scores")
SCORE_CORRUPTION = Step("detbench.scoring.score_corruption", CorruptionSettings, CorruptionScore, "scores")
SCORE_EDGE_CASES = Step("detbench.scoring.score_edge_cases", EdgeCaseSettings, EdgeCases, "scores")
SCORE_PRODUCTION = Step("detbench.scoring.score_production", ProductionSettings, Reweighted, "scores")
LEAKAGE_GAP = Step("detbench.scoring.leakage_gap", LeakageSettings, LeakageGap, "scores")
