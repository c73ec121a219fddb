"""The tables of `detbench score`."""

from detbench.geometry.tasks import Task
from detbench.results.wording import BESIDE_MAP, interval, points, points_with_interval
from detbench.scoring.predictions.score_files import ModelScore, Scores
from detbench.scoring.rows import PairRow

MODEL_HEADERS = ["model", "rank", "mAP here", "mAP50", "mAP75", "S", "M", "L", "expect on many more (95%)"]
PAIR_HEADERS = ["a", "b", "a - b", "95% interval", ""]


def _model_cells(model: ModelScore) -> list[str]:
    figures = model.map, model.map50, model.map75, model.map_small, model.map_medium, model.map_large
    expected = points_with_interval(model.map_corrected, model.map_low, model.map_high)
    return [model.name, str(model.rank), *map(points, figures), expected]


def pair_cells(pair: PairRow) -> list[str]:
    verdict = "" if pair.diff_low is None else "a tie" if pair.is_tie else "clear" if pair.is_clear else "not clear"
    return [pair.a, pair.b, points(pair.diff, "+"), interval(pair.diff_low, pair.diff_high), verdict]


def model_table(scores: Scores, task: Task) -> tuple[list[str], list[list[str]]]:
    beside = BESIDE_MAP[task]
    rows = [[*_model_cells(model), *(points(getattr(model, key)) for key in beside)] for model in scores.models]
    return [*MODEL_HEADERS, *beside.values()], rows
