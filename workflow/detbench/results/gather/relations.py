"""What is said of runs beside each other: ranks, ties, differences, time ratios and the margin over baselines."""

import itertools
from collections import Counter, defaultdict

import numpy as np
from msgspec.structs import astuple

from detbench.base.errors import examples
from detbench.base.limits import check_runs
from detbench.measure.head_to_head.rounds import half_widths
from detbench.results.glossary import baseline_name
from detbench.results.keys import RunKey
from detbench.results.rows import PaceRow, Run, RunPairRow
from detbench.results.store import ResultTables
from detbench.results.wording import points
from detbench.scoring.rows import PairRow, ResamplesRow
from detbench.scoring.statistics.ranking import Ranking
from detbench.scoring.statistics.uncertainty import paired_half_width


def ranking_of(scores: list[float], resamples: list[ResamplesRow | None]) -> Ranking:
    """Differences have intervals only if every run was resampled."""
    paired = [item for item in resamples if item]
    if len(paired) < len(resamples):
        return Ranking(scores, None)
    return Ranking(scores, paired_half_width(np.array([item.replicates for item in paired]), paired[0].groups))


def _relate_on_one_dataset(runs: list[Run], resamples: dict[RunKey, ResamplesRow]) -> list[PairRow]:
    scores, models = [run.map or 0.0 for run in runs], [run.key.model for run in runs]
    ranking = ranking_of(scores, [resamples.get(run.key) for run in runs])
    baselines = [index for index, run in enumerate(runs) if run.kind == "baseline"]
    best = max(baselines, key=scores.__getitem__, default=None)
    for index, run in enumerate(runs):
        others = {models[other] for other in ranking.ties(index)} - {run.key.model}
        run.rank, run.tied_with = ranking.rank(index), examples(sorted(others), 10) or None
        run.warnings = [warning for warning in run.warnings if warning.kind != "baseline"]
        if best is not None and run.kind == "model":
            run.best_baseline = models[best]
            run.baseline_margin, run.baseline_margin_low, run.baseline_margin_high = ranking.difference(index, best)
            if not ranking.clearly_above(index, best):
                run.warn(
                    "baseline", f"not clearly better than the {baseline_name(models[best])} ({points(scores[best])})"
                )
    return ranking.pairs([run.key.id for run in runs])


def _time_ratios(runs: list[Run], paces: dict[RunKey, list[PaceRow]]) -> dict[tuple[str, str], tuple[float, ...]]:
    """The hardware counts too: results that are merged with a copy of themselves share their scale."""
    linked = defaultdict(list)
    for run in runs:
        for pace in paces.get(run.key, ()):
            linked[run.key.hardware, pace.scale].append((run.key.id, run.head_to_head_ms, pace.errors))
    ratios: dict[tuple[str, str], tuple[float, ...]] = {}
    for own in linked.values():
        ids, ms, errors = zip(*own, strict=True)
        factors = np.exp(half_widths(np.array(errors))).tolist()
        for a, b in itertools.combinations(range(len(own)), 2):
            ratio = ms[a] / ms[b]
            ratios[ids[a], ids[b]] = (ratio, ratio / factors[a][b], ratio * factors[a][b])
    return ratios


def relate(results: ResultTables) -> None:
    """Fill in the columns that compare runs, and put each dataset's best first."""
    check_runs(Counter(run.key.dataset for run in results.runs), "Merge fewer results folders.")
    datasets = list(results.about.datasets)
    results.runs.sort(
        key=lambda run: (datasets.index(run.key.dataset), run.map is None, -round(run.map or 0, 5), run.key.id)
    )
    resamples = {key: row for key, rows in results.resamples.items() for row in rows}
    results.pairwise = []
    for dataset in datasets:
        if runs := [run for run in results.runs if run.key.dataset == dataset and run.map is not None]:
            ratios = _time_ratios(runs, results.head_to_head)
            results.pairwise += [
                RunPairRow(*astuple(pair), *ratios.get((pair.a, pair.b), ()))
                for pair in _relate_on_one_dataset(runs, resamples)
            ]
