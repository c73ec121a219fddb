import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detbench.results.keys import RunKey
from detbench.results.requirements import CHECKS
from detbench.results.rows import Run
from detbench.scoring.rows import RunWarning
from detbench.verdict.advice import NO_EVIDENCE, NONE, advice_on
from detbench.verdict.gate.gates import requirements_gate
from verdict.judged import advice, baseline, judged, of_class, run, subgroup, verdicts


def test_the_fastest_within_a_point_of_the_most_accurate_is_shipped_and_each_loser_has_its_line():
    runs = run("huge", 0.6, 90), run("best", 0.405, 20), run("twin", 0.4, 10), run("tiny", 0.2, 2), run("bad", 0.1, 25)
    found = advice(judged(*runs, run("saved", 0.7, None), p95_ms=50))
    assert found.verdict.startswith("Ship twin: it is within a point of the most accurate run that passes, and faster.")
    assert [re.sub(r" \(.*?\)", "", line) for line in found.losers] == [
        "saved is more accurate, but is unsure on p95 latency, as it was not timed.",
        "huge is more accurate, but fails on p95 latency, with 90.0 ms against at most 50 ms.",
        "Beside huge, twin is 9.00 times as fast and loses 20.0 points.",
        "best scores 0.5 points higher, but takes 2.00 times as long.",
        "tiny is faster, but scores 20.0 points lower.",
    ]


def test_with_none_that_passes_the_nearest_is_named_with_what_it_lacks():
    runs = run("far", 0.6, 90), run("near", 0.4, 14), run("blind", 0.0, 1)
    assert advice(judged(*runs, p95_ms=10)).verdict == (
        "Ship none: the nearest run, near, fails on p95 latency, with 14.0 ms against at most 10 ms. "
        "Try a smaller model or image size, or a faster format."
    )


def test_a_run_that_was_not_timed_may_pass_but_is_not_shipped():
    results = judged(run("saved", 0.7, None))
    assert advice(results).verdict.startswith("Not enough evidence to ship: saved passes, but it was not timed.")
    assert requirements_gate(results).verdict == "pass" and not results.runs[0].recommended
    assert advice(judged(run("saved", 0.7, None), run("a", 0.4))).losers == [
        "saved is more accurate, but was not timed."
    ]


def test_runs_that_were_skipped_or_failed_do_not_pass_the_gate():
    skipped = Run(key=RunKey("parts", "a", "native", "plain", "gpu"), kind="model", status="skipped")
    results = judged(skipped, run("b", 0.5, status="failed", warnings=[RunWarning("failed", "time failed")]))
    assert requirements_gate(results).verdict == "fail" and not any(item.recommended for item in results.runs)


def test_a_wide_interval_makes_no_tie():
    assert advice(judged(run("good", 1.0, 20), run("half blind", 0.7, 5), noise=0.3)).headline == "Ship good"


def test_the_fastest_that_loses_at_most_a_stated_amount_is_shipped_with_its_gain_and_loss():
    runs = run("fp32", 0.4, 40), run("fp16", 0.399, 30), run("int8", 0.385, 10), run("tiny", 0.3, 2)
    results = judged(*runs, noise=0.0005, map_loss=0.02, prefer="fastest")
    assert verdicts(results) == {"fp32": "pass", "fp16": "pass", "int8": "pass", "tiny": "fail"}
    assert advice(results).verdict.startswith("Ship int8: it is the fastest run that passes.")
    assert advice(results).losers[0] == "Beside fp32, int8 is 4.00 times as fast and loses 1.5 (1.4 to 1.6) points."
    assert advice(judged(*runs, noise=0.0005, map_loss=0.02)).headline == "Ship fp16"
    assert advice(judged(*runs, noise=0.005, map_loss=0.002, prefer="fastest")).headline == "Ship fp32"


def test_a_far_better_run_that_only_chance_or_a_busy_machine_holds_back_does_not_lose():
    small = run("small", 0.3, 5)
    disturbed = run("large", 0.5, 62, total_p95_ms_low=0.0, timing_disturbed=True)
    for large, remedy in ((disturbed, "quiet machine"), (run("large", 0.5, 24), "protocol.iterations")):
        results = judged(large, small, p95_ms=25)
        assert advice(results).reason.startswith("small passes, but large scores 20.0 points higher")
        assert remedy in advice(results).verdict and not any(item.recommended for item in results.runs)
    assert advice(judged(run("large", 0.5, 26), small, p95_ms=25)).headline == "Ship small"


def test_an_interrupted_benchmark_passes_nothing():
    results = judged(run("first", 0.4), interrupted=True, allow=CHECKS)
    assert "interrupted" in advice(results).verdict and not results.runs[0].recommended
    assert not requirements_gate(results, "allow_unsure").passes


@pytest.mark.parametrize(
    ("columns", "stated", "doubt", "is_admitted"),
    [
        ({}, {"map": 0.39}, "met", True),
        ({}, {"map": 0.41}, "near_miss", True),
        ({"doubt": 0.3}, {"map": 0.5}, "far_short", False),
        ({"map_low": None, "map_high": None}, {"map": 0.5}, "far_short", False),
        ({}, {"licences": ["MIT"]}, "not_measured", False),
        ({"total_p95_ms_low": 0.0, "timing_disturbed": True}, {"p95_ms": 5}, "disturbed", False),
        ({"warnings": [RunWarning("likely_leak", "15 of 20")]}, {}, "not_measured", False),
    ],
)
def test_unsure_is_no_pass_and_only_statistical_doubt_can_be_admitted(columns, stated, doubt, is_admitted):
    results = judged(run("a", 0.4, **columns), **stated)
    assert [own.doubt for rows in results.verdicts.values() for own in rows if own.verdict != "pass"] == [doubt]
    assert (requirements_gate(results).passes, requirements_gate(results, "allow_unsure").passes) == (
        False,
        is_admitted,
    )


RUNS = st.fixed_dictionaries(
    {
        "score": st.sampled_from([0.0, 0.1, 0.3, 0.301, 0.5]),
        "time": st.sampled_from([None, 5.0, 10.0, 50.0]),
        "hardware": st.sampled_from(["a", "b"]),
        "status": st.sampled_from(["ok", "ok", "ok", "failed"]),
        "leaks": st.sampled_from([False, False, True]),
        "kept": st.sampled_from([0.0, 0.48, 0.9, 0.9]),
        "found": st.sampled_from([0.0, 0.6, 0.6]),
    }
)


@settings(max_examples=300)
@given(st.lists(RUNS, min_size=1, max_size=6), st.lists(st.sampled_from(CHECKS), max_size=2), st.booleans())
def test_no_run_with_a_failed_check_is_ever_recommended(drawn, allow, has_budget):
    own = {f"m{index}": item for index, item in enumerate(drawn)}
    runs = [
        run(
            name,
            item["score"],
            item["time"],
            item["hardware"],
            status=item["status"],
            warnings=[RunWarning("leak", "x")] * item["leaks"],
        )
        for name, item in own.items()
    ]
    tables = {
        "subgroups": {name: [subgroup("north", item["kept"])] for name, item in own.items()},
        "per_class": {name: [of_class("nut", item["found"])] for name, item in own.items()},
    }
    results = judged(*runs, baseline(0.1), tables=tables, allow=allow, p95_ms=20 if has_budget else None)
    sound = [item for item in drawn if item["score"] and not item["leaks"]]
    for chosen in (item for item in results.runs if item.recommended):
        facts = own[chosen.key.model]
        assert {row.verdict for row in results.verdicts[chosen.key]} == {"pass"}
        assert facts["status"] == "ok" and facts["time"] and not (has_budget and facts["time"] > 20)
        assert "leak" in allow or not facts["leaks"]
        assert "baseline" in allow or facts["score"] > 0.1
        assert "collapsed" in allow or facts["kept"] > 0.5 or all(item["kept"] < 0.5 for item in sound)
        assert "dead_class" in allow or facts["found"] or not any(item["found"] for item in sound)
    passing = {item.key.hardware for item in results.runs if item.verdict == "pass" and item.total_ms}
    assert Counter(item.key.hardware for item in results.runs if item.recommended) == Counter(passing)
    for item in advice_on(results, "parts"):
        assert (item.headline in (NONE, NO_EVIDENCE)) == (item.hardware not in passing)


def test_the_margin_is_over_the_best_baseline():
    weak = Run(key=RunKey("parts", "prior"), kind="baseline", map=0.05)
    results = judged(run("a", 0.4), baseline(0.5), weak)
    (own,) = (item for item in results.runs if item.kind == "model")
    assert (own.best_baseline, own.baseline_margin, own.verdict) == ("nearest", pytest.approx(-0.1), "fail")


@pytest.mark.parametrize(("score", "is_awaited"), [(0.525, False), (0.54, True)])
def test_a_run_that_chance_holds_back_is_awaited_from_three_points_ahead(score, is_awaited):
    results = judged(run("large", score, 24), run("small", 0.5, 5), p95_ms=25)
    assert advice(results).headline == (NO_EVIDENCE if is_awaited else "Ship small")


def test_every_dataset_needs_a_run_that_passes():
    results, other = (
        judged(run("a", 0.4), run("b", 0.4, 90), p95_ms=50),
        RunKey("more", "b", "native", "plain", "local"),
    )
    assert requirements_gate(results).passes
    (slow,) = (item for item in results.runs if item.key.model == "b")
    results.verdicts[other], slow.key = results.verdicts.pop(slow.key), other
    results.about.datasets["more"] = results.about.datasets["parts"]
    assert not requirements_gate(results).passes
