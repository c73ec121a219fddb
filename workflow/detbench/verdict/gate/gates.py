"""The two questions of `detbench check`, each with the answer that `--json` prints."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from detbench.base.errors import UserError, examples
from detbench.base.records import Record
from detbench.results.keys import varying
from detbench.results.rows import Run, Verdict, VerdictRow
from detbench.results.store import ResultTables
from detbench.verdict.advice import BUILT_IN, advice_on, left_unjudged
from detbench.verdict.bounds import SEVERITY, has_only_statistical_doubt, small_loss, unmeasured, worst
from detbench.verdict.checks.operating_point import NO_THRESHOLDS
from detbench.verdict.gate.at_thresholds import PointComparison, Thresholds, point_comparisons
from detbench.verdict.gate.pairing import Pairing, Side, paired
from detbench.verdict.gate.regression import FALSE_ALARMS, Comparison, Margins, comparisons

# What `--allow-unsure` and `--strict` ask for.
Strictness = Literal["allow_unsure", "default", "strict"]
LEAST_SHARED = 0.5


class JudgedRun(Record, frozen=True):
    run_id: str
    verdict: Verdict
    recommended: bool
    requirements: list[VerdictRow]


class RequirementsGate(Record, frozen=True):
    """`passes` decides the exit status. `advice` holds the verdict's sentences for each dataset and hardware entry."""

    verdict: Verdict
    passes: bool
    advice: list[str]
    runs: list[JudgedRun]


class RegressionGate(Record, frozen=True):
    """`checks` are the candidate's requirements, and those built-in checks that bear on the answer.

    `classes_left_out` had too few labels for an interval. `unjudged` says what the candidate gives beyond boxes.
    `names` are the two runs' for people. `pairing` is set where the other run is of another results folder.
    """

    verdict: Verdict
    passes: bool
    candidate: str
    against: str
    margins: Margins
    checks: list[VerdictRow]
    comparisons: list[Comparison]
    operating_points: list[PointComparison]
    classes_left_out: list[str]
    unjudged: list[str] = []
    names: tuple[str, str] = ("", "")
    pairing: Pairing | None = None


def _is_admitted(rows: list[VerdictRow], strictness: Strictness) -> bool:
    if strictness == "allow_unsure":
        return has_only_statistical_doubt(rows)
    return all(row.verdict == "pass" for row in rows)


def _best_verdict(runs: list[Run]) -> Verdict:
    """A run that was never scored meets nothing."""
    verdicts = (run.verdict for run in runs if run.verdict and run.map is not None)
    return min(verdicts, key=SEVERITY.__getitem__, default="fail")


def requirements_gate(results: ResultTables, strictness: Strictness = "default") -> RequirementsGate:
    """Every dataset that has models needs a run that meets the requirements, on any hardware."""
    if not (models := [run for run in results.runs if run.verdict]):
        raise UserError("the results hold baselines alone. Add a model to the config, and run it.")
    datasets = dict.fromkeys(run.key.dataset for run in models)
    admitted = {run.key.dataset for run in models if _is_admitted(results.verdicts[run.key], strictness)}
    return RequirementsGate(
        worst(_best_verdict([run for run in models if run.key.dataset == name]) for name in datasets),
        admitted == datasets.keys(),
        [advice.verdict for name in datasets for advice in advice_on(results, name)],
        [
            JudgedRun(run.key.id, run.verdict or "fail", bool(run.recommended), results.verdicts[run.key])
            for run in models
        ],
    )


def _check_comparable(candidate: Run, against: Run, is_interrupted: bool) -> None:
    if candidate.key == against.key:
        raise UserError(f"--candidate and --against are both {candidate.key.id}. Give two runs.")
    if candidate.key.dataset != against.key.dataset:
        raise UserError(f"{candidate.key.id} and {against.key.id} were scored on different datasets. Give two of one.")
    if candidate.kind == "baseline":
        raise UserError(f"{candidate.key.id} is a baseline. Give a model's run as --candidate.")
    if against.map is None and not is_interrupted:
        raise UserError(f"{against.key.id} has no mAP to compare with: {against.note}")
    if candidate.map is None and candidate.status != "failed":
        raise UserError(f"{candidate.key.id} has no mAP to compare: {candidate.note}")


def _checks(results: ResultTables, candidate: Run) -> list[VerdictRow]:
    bearing = {"leak"} if candidate.warning("unknown_training") else set()
    rows = results.verdicts[candidate.key]
    return [row for row in rows if row.verdict != "pass" or row.waived or row.requirement not in {*BUILT_IN} - bearing]


def regression_gate(
    results: ResultTables,
    candidate: Run,
    against: Run,
    margin: float | None,
    latency_margin: float,
    strictness: Strictness = "default",
    new_thresholds: bool = False,
    is_latency_waived: bool = False,
) -> RegressionGate:
    """`new_thresholds` says that the candidate is deployed with its own thresholds, and not with the other run's."""
    _check_comparable(candidate, against, bool(results.about.interrupted))
    margins = Margins(small_loss(against.map or 0.0) if margin is None else margin, latency_margin)
    checks, compared, points = _checks(results, candidate), list[Comparison](), list[PointComparison]()
    if candidate.map is not None and against.map is not None:
        compared = comparisons(results, candidate, against, margins, FALSE_ALARMS / 2)
        if {candidate.key, against.key} <= results.matches.keys():
            tried: list[Thresholds] = ["own"] if new_thresholds else ["own", "deployed"]
            points = list(point_comparisons(results, candidate, against, margins.map, FALSE_ALARMS / 2, tried))
        elif against.kind == "model":
            checks.append(unmeasured("thresholds", None, *NO_THRESHOLDS))
    if strictness == "strict":
        compared = [
            replace(item, verdict="unsure") if (item.verdict, item.decided_by) == ("pass", "measured") else item
            for item in compared
        ]
    # Saved predictions have no latency, so none is asked beside them.
    may_lack_latency = strictness != "strict" and (
        is_latency_waived or not (candidate.key.format and against.key.format)
    )
    verdicts = [item.verdict for item in compared if not (item.kind == "latency" and may_lack_latency)]
    no_worse = worst([*verdicts, *(item.verdict for item in points)])
    classes = {item.name for item in compared if item.kind == "class"}
    labelled = (row.class_name for row in results.per_class.get(candidate.key, ()) if row.boxes)
    axes = varying([candidate.key, against.key])
    return RegressionGate(
        verdict=worst([no_worse, *(row.verdict for row in checks)]),
        passes=no_worse == "pass" and _is_admitted(checks, strictness),
        candidate=candidate.key.id,
        against=against.key.id,
        margins=margins,
        checks=checks,
        comparisons=compared,
        operating_points=points,
        classes_left_out=[name for name in labelled if name not in classes],
        unjudged=left_unjudged(candidate, candidate.key.model),
        names=(candidate.key.name(axes), against.key.name(axes)),
    )


def _left_uncompared(new: Side, pairing: Pairing) -> Iterator[VerdictRow]:
    """A loss must not pass because the images or the class that would show it are no longer scored."""
    remedy = "score both models in one run"
    if not new.results.scored_images:
        yield unmeasured("shared_images", None, "these results do not list their images", "run this config again")
    if pairing.images < LEAST_SHARED * pairing.against_images:
        note = (
            f"only {pairing.images:,} of the {pairing.against_images:,} earlier images are scored with the same labels"
        )
        yield unmeasured("shared_images", None, note, remedy)
    if pairing.dropped_classes:
        yield unmeasured("shared_classes", None, f"it is not scored on {examples(pairing.dropped_classes)}", remedy)


def gate_across(
    new: Side, old: Side, margin: float | None, latency_margin: float, strictness: Strictness, new_thresholds: bool
) -> RegressionGate:
    """Timings of two kinds of machine say nothing, so there a limit on the candidate's own speed must stand in."""
    if new.folder.resolve() == old.folder.resolve():
        raise UserError(f"{old.name} is the candidate's own results folder. Give --against an earlier one, or a run.")
    if old.run.map is None:
        raise UserError(f"{old.run.key.id} has no mAP to compare with in {old.name}: {old.run.note}")
    options = margin, latency_margin, strictness, new_thresholds
    if new.run.map is None:  # it fails by its own checks
        elsewhere = replace(old.run, key=replace(new.run.key, model=f"{old.run.key.model}@{old.name}"))
        gate = regression_gate(new.results, new.run, elsewhere, *options)
    else:
        with paired(new, old) as (results, candidate, against, pairing):
            results.verdicts[candidate.key] += _left_uncompared(new, pairing)
            stated = results.about.requirements
            is_waived = bool(pairing.other_machine and (stated.p95_ms or stated.streams))
            gate = replace(regression_gate(results, candidate, against, *options, is_waived), pairing=pairing)
    axes = varying([new.run.key, old.run.key])
    names = new.run.key.name(axes), f"{old.run.key.name(axes)} of {old.date:%Y-%m-%d}"
    return replace(gate, against=old.run.key.id, names=names)
