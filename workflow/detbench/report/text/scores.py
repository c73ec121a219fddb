"""The finding and the tables of `detbench score`."""

from detbench.geometry.tasks import Task
from detbench.report.text.layout import paragraph
from detbench.report.text.table import one_line_table
from detbench.results.glossary import FIGURES, MEANINGS
from detbench.results.wording import BESIDE_MAP, interval, points, points_with_interval
from detbench.scoring.predictions.score_files import ModelScore, Scores
from detbench.scoring.rows import PairRow

MODEL_HEADERS = [
    "model",
    "rank",
    FIGURES["map"],
    "mAP50",
    "mAP75",
    "small",
    "medium",
    "large",
    FIGURES["map_corrected"],
]
PAIR_HEADERS = ["model A", "model B", "A minus B", "95% interval", "difference"]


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


def _finding(scores: Scores) -> str:
    best, *others = sorted(scores.models, key=lambda model: -(model.map or 0.0))
    if not others:
        return f"{best.name} has an mAP of {points(best.map)}."
    second, names = others[0], {best.name, others[0].name}
    figures = f"{points(best.map)} against {points(second.map)}"
    pair = next((pair for pair in scores.pairs if {pair.a, pair.b} == names and pair.diff_low is not None), None)
    if best.map == second.map or (pair and pair.is_tie):
        return f"{best.name} and {second.name} tie at the top, with an mAP of {figures}."
    lead = "has no interval" if pair is None else "is clear" if pair.is_clear else "may be chance"
    return f"{best.name} has the highest mAP, {figures} for {second.name}. That lead {lead}."


def scores_text(scores: Scores, task: Task) -> str:
    text = paragraph(_finding(scores)) + "\n"
    text += one_line_table(*model_table(scores, task), optional=["rank", "mAP75", "large", "medium", "small"])
    if any(model.map_corrected is not None for model in scores.models):
        text += paragraph(f"Small to large: mAP by object size. Expected mAP: {MEANINGS['map_corrected']}.")
    if scores.pairs:
        text += "\n" + one_line_table(PAIR_HEADERS, list(map(pair_cells, scores.pairs)), names=PAIR_HEADERS[:2])
    return text
