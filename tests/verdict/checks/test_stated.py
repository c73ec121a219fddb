import pytest

from detbench.results.rows import RobustnessRow
from detbench.scoring.rows import RunWarning, SubgroupRow, ThresholdRow
from detbench.scoring.thresholds.goals import Goal
from verdict.judged import advice, judged, of_class, row, run, subgroup, threshold, verdicts


def test_the_interval_decides_and_not_the_point_value():
    runs = run("above", 0.33), run("just above", 0.31), run("just below", 0.29), run("below", 0.27)
    assert list(verdicts(judged(*runs, map=0.3)).values()) == ["pass", "unsure", "unsure", "fail"]
    runs = run("a", 0.4, 9), run("b", 0.39, 9.5), run("c", 0.38, 10.5), run("d", 0.37, 12)
    assert list(verdicts(judged(*runs, p95_ms=10)).values()) == ["pass", "unsure", "unsure", "fail"]


def test_map_is_held_to_the_expected_figure_and_says_so():
    small = run("a", 0.403, map_corrected=0.359, map_low=0.31, map_high=0.408)
    found = row(judged(small, map=0.35), "a", "map")
    assert (found.verdict, found.value, found.limit) == ("unsure", 0.359, 0.35)
    assert found.note == "its expected mAP is 35.9 (31.0 to 40.8), against at least 35.0"
    assert "40.3 on these 200 images, and an expected mAP of 35.9 (31.0 to 40.8)" in advice(judged(small)).lines[0]


@pytest.mark.parametrize(
    ("score", "remedy"),
    [
        (0.31, "About 600 more labelled images would settle it"),
        (0.29, "About 600 more labelled images would settle it, likely as a fail"),
        (0.3, "Settling it takes over 100 times the labels, so change the limit or the model"),
    ],
)
def test_an_unsure_best_run_says_what_would_settle_it(score, remedy):
    found = advice(judged(run("a", score), map=0.3))
    assert found.verdict == f"Not enough evidence to ship: a is unsure on expected mAP. {remedy}."


@pytest.mark.parametrize(
    ("stated", "key"),
    [
        ({"streams": 4}, "benchmark.load.streams"),
        ({"corruption_retained": 0.5}, "benchmark.corruptions"),
        ({"licences": ["MIT"]}, "`licence`"),
        ({"file_mb": 20}, "`weights`"),
    ],
)
def test_what_was_not_measured_is_unsure_and_names_the_key_to_add(stated, key):
    found = row(judged(run("a", 0.4), **stated), "a", *stated)
    assert found.verdict == "unsure" and key in found.remedy


def test_exact_figures():
    fits = run("fits", 0.4, streams=4, file_mb=20.0, licence="apache-2.0")
    other = run("other", 0.5, streams=0, file_mb=20.1, licence="AGPL-3.0")
    results = judged(fits, other, streams=4, file_mb=20, licences=["Apache-2.0", "MIT"])
    for requirement in ("streams", "file_mb", "licences"):
        assert [row(results, model, requirement).verdict for model in ("fits", "other")] == ["pass", "fail"]


def test_a_class_is_held_to_the_threshold_that_was_chosen_for_it():
    goal = Goal(0.8, 0.6)
    chosen = ThresholdRow("Person", 0.3, 0.9, 0.85, 0.95, 0.5, 0.45, 0.55, 400, "val", 0.8, 0.6)
    tables = {"thresholds": {"a": [chosen]}, "per_class": {"a": [of_class("Person", 0.9)]}}
    results = judged(run("a", 0.4), tables=tables, classes={"person": goal})
    assert [row(results, "a", f"classes.person.{rate}").verdict for rate in ("precision", "recall")] == ["pass", "fail"]
    assert "with a precision of 90%" in row(results, "a", "classes.person.recall").note
    assert "with a recall of 50%" in row(results, "a", "classes.person.precision").note
    other_goal = judged(run("a", 0.4), tables=tables, classes={"person": Goal(0.7)})
    assert row(other_goal, "a", "classes.person.precision").verdict == "unsure"


@pytest.mark.parametrize(
    ("bias", "verdict"),
    [
        ((0.02, -0.05, 0.09), "pass"),
        ((-0.05, -0.15, 0.05), "unsure"),
        ((-0.3, -0.4, -0.2), "fail"),
        ((0.8, 0.6, 1), "fail"),
    ],
)
def test_a_count_may_be_off_either_way(bias, verdict):
    columns = dict(zip(("count_bias", "count_bias_low", "count_bias_high"), bias, strict=True))
    tables = {"thresholds": {"a": [threshold("nut", max_count_bias=0.1, **columns)]}}
    assert verdicts(judged(run("a", 0.4), tables=tables, classes={"nut": Goal(count_bias=0.1)})) == {"a": verdict}


def test_false_positives_per_image():
    runs = [
        run(
            name,
            0.4,
            shipped_false_positives=rate,
            shipped_false_positives_low=0.8 * rate,
            shipped_false_positives_high=1.2 * rate,
        )
        for name, rate in (("few", 0.1), ("near", 0.2), ("many", 0.5))
    ]
    assert verdicts(judged(*runs, false_positives_per_image=0.2)) == {"few": "pass", "near": "unsure", "many": "fail"}


def test_map_loss_is_against_the_most_accurate_sound_run_and_needs_them_all():
    leaky = run("leaky", 0.9, warnings=[RunWarning("leak", "seen")])
    assert verdicts(judged(leaky, run("a", 0.4), map_loss=0.01))["a"] == "pass"
    assert verdicts(judged(run("slow", 0.5, 90), run("a", 0.4), map_loss=0.01, p95_ms=50))["a"] == "fail"
    crashed = run("fp32", 0.5, status="failed", map=None)
    assert row(judged(crashed, run("int8", 0.4), map_loss=0.01), "int8", "map_loss").doubt == "not_measured"


def test_every_site_must_hold_and_one_that_is_too_small_to_score_is_no_pass():
    rows = {
        "sound": [subgroup("north", 0.9), subgroup("small", 0.3, attribute="object size")],
        "weak": [subgroup("north", 0.9), subgroup("south", 0.6)],
        "rare site": [subgroup("north", 0.9), SubgroupRow("site", "east", 2, 9)],
        "rare light": [subgroup("north", 0.9), SubgroupRow("lighting", "dark", 2, 9)],
    }
    results = judged(*(run(name, 0.4) for name in rows), tables={"subgroups": rows}, subgroup_retained=0.7)
    assert verdicts(results) == {"sound": "pass", "weak": "fail", "rare site": "unsure", "rare light": "pass"}
    assert row(results, "weak", "subgroup_retained").subject == "site = south"


def test_a_corruption_that_was_not_scored_is_no_pass():
    def kept(*shares):
        return [
            RobustnessRow("rain", 1 + n, 0.3, None, None, None, s, s - 0.05, s + 0.05) for n, s in enumerate(shares)
        ]

    rows = {"whole": kept(0.9, 0.8), "part": kept(0.9), "weak": kept(0.3)}
    results = judged(*(run(name, 0.4) for name in rows), tables={"robustness": rows}, trials=2, corruption_retained=0.5)
    assert verdicts(results) == {"whole": "pass", "part": "unsure", "weak": "fail"}
