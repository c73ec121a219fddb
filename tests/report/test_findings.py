import pytest

from detbench.base.errors import UserError
from detbench.report.findings import Findings
from detbench.results.about import About, DatasetFacts
from detbench.results.gather.relations import relate
from detbench.results.keys import RunKey
from detbench.results.rows import Run
from detbench.results.store import ResultTables
from detbench.scoring.rows import ResamplesRow, RunWarning
from detbench.verdict.judge import judge


def run(model, score, time, preprocessing="native", **columns):
    columns = {"total_p95_ms": time, "inference_ms": 1.0} | columns
    return Run(
        key=RunKey("parts", model, preprocessing, "plain", "local"), kind="model", map=score, total_ms=time, **columns
    )


def findings(*runs, resamples=None, paces=None):
    facts = DatasetFacts(False, False, False, split="all", images=200, groups=200)
    results = ResultTables(About({}, {}, "", {"parts": facts}), comparison=list(runs), resamples=resamples or {})
    results.head_to_head = paces or {}
    relate(results)
    judge(results, results.about)
    return Findings(results, "parts")


def test_the_front_uses_native_and_warns_when_rankings_differ():
    found = findings(
        run("a", 0.44, 9),
        run("a", 0.39, 2.5, "uniform"),
        run("b", 0.41, 3, inference_ms=2),
        run("b", 0.40, 3.1, "uniform", inference_ms=2),
    )
    (front,) = found.fronts()
    assert [found.name(run) for run in front.runs] == ["b native", "a native"]
    assert front.sentences[0].startswith("The Pareto front")
    assert any("a beats b under native, but not under uniform" in warning.text for warning in found.warnings())
    assert "call a native faster than b native" in next(found.hidden_by_inference_time())


def test_a_skipped_size_is_named():
    skipped = Run(key=RunKey("parts", "a", "native", "plain", "local", 300), kind="model", status="skipped")
    skipped.warn("skipped", "its sides must be multiples of 32")
    warnings = [warning.text for warning in findings(run("a", 0.4, 5), skipped).warnings()]
    assert "a image_size=300: skipped, as its sides must be multiples of 32." in warnings


@pytest.mark.parametrize(
    ("score", "scatter", "is_tie"), [(0.405, 0.05, True), (0.42, 0.05, False), (0.42, 0.001, False)]
)
def test_a_tie_at_the_top_is_said(score, scatter, is_tie):
    a, b = run("a", score, 9), run("b", 0.4, 3)
    resamples = {a.key: [ResamplesRow(50, [score - scatter, score + scatter])], b.key: [ResamplesRow(50, [0.4, 0.4])]}
    found = findings(a, b, resamples=resamples)
    assert any("The top is a tie" in warning.text for warning in found.warnings()) == is_tie
    assert ("a is not clearly better than the faster b" in next(found.fronts()).sentences[-1]) == (scatter == 0.05)


def test_a_model_no_better_than_a_baseline_and_a_small_sample_are_worries():
    small = run("a", 0.3, 1, map_corrected=0.255, warnings=[RunWarning("small_sample", "")])
    warnings = findings(small, Run(key=RunKey("parts", "prior"), kind="baseline", map=0.35)).warnings()
    assert [warning.text for warning in warnings if not warning.is_urgent] == [
        "a: not clearly better than the majority baseline (35.0).",
        "mAP on 200 images is about 4.5 points too high. Expected mAP allows for that.",
    ]


def test_a_run_that_fails_a_built_in_check_is_not_on_the_front():
    runs = run("blind", 0.004, 1), run("deaf", 0.0, 2), run("slow", 0.4, 9)
    (front,) = findings(*runs).fronts()
    assert [item.key.model for item in front.runs] == ["slow"]
    assert front.sentences[0] == "Left out of the front for failing a built-in check: blind, deaf."
    found = findings(*runs[:2], resamples={run.key: [ResamplesRow(50, [0.0, run.map * 9])] for run in runs})
    assert not next(found.fronts()).runs and found.advice[0].verdict.startswith("Ship none")
    assert not any("The top is a tie" in warning.text for warning in found.warnings())


def test_too_many_runs_are_not_compared():
    with pytest.raises(UserError, match=r"10,001 runs on parts.*Merge fewer"):
        findings(*[run("a", 0.3, 1)] * 10_001)
