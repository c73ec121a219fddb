import pytest

from detbench.report.findings import Findings
from detbench.scoring.rows import RunWarning
from detbench.verdict.advice import hard_for_every_model
from verdict.judged import advice, baseline, judged, of_class, row, run, subgroup, threshold, verdicts

LEAK = RunWarning("leak", "9 of 200 scored images share a group with the training split")


def test_a_leak_fails_unless_it_is_waived_and_the_waiver_is_in_the_verdict():
    assert verdicts(judged(run("a", 0.9, warnings=[LEAK]))) == {"a": "fail"}
    waived = judged(run("a", 0.9, warnings=[LEAK]), allow=["leak"])
    assert advice(waived).verdict.startswith("Ship a: it passes, but the leak check is waived.")
    assert row(waived, "a", "leak").waived and advice(waived).stated[0].startswith("Waived, leak check: 9 of 200")
    assert verdicts(judged(run("a", 0.9, warnings=[LEAK]), allow=["collapsed"])) == {"a": "fail"}


def test_unknown_training_data_is_in_the_verdicts_own_sentence():
    verdict = advice(judged(run("a", 0.4, warnings=[RunWarning("unknown_training", "set it")]))).verdict
    assert verdict.startswith("Ship a: ") and "training data is unknown" in verdict.partition(". ")[0]


@pytest.mark.parametrize(
    ("score", "other", "noise", "verdict"),
    [
        (0.4, baseline(0.3), 0.005, "pass"),
        (0.305, baseline(0.3), 0.005, "fail"),
        (0.2, baseline(0.3), 0.005, "fail"),
        (0.6, baseline(0.3), 0.2, "unsure"),
        (0.4, baseline(0.8, warnings=[LEAK]), 0.005, "unsure"),
        (0.015, baseline(0.0), 0.0001, "fail"),
    ],
)
def test_baseline(score, other, noise, verdict):
    assert verdicts(judged(run("a", score), other, noise=noise)) == {"a": verdict, "nearest": None}


def test_a_score_near_zero_fails_with_no_baseline_too():
    assert (
        advice(judged(run("a", 0.0))).verdict
        == "Ship none: a scores near zero. Check its classes and preprocessing, or train it further."
    )


@pytest.mark.parametrize(
    ("part", "verdict"),
    [
        (subgroup("north", 0.68, 0.01), "pass"),
        (subgroup("north", 0.55, 0.2), "pass"),
        (subgroup("north", 0.4, 0.4, collapsed=False), "pass"),
        (subgroup("north", 0.4, 0.2), "unsure"),
        (subgroup("north", 0.15, 0.6, collapsed=False), "unsure"),
        (subgroup("north", 0.4, 0.05), "fail"),
        (subgroup("small", 0.1, attribute="object size"), "pass"),
    ],
)
def test_collapsed_weighs_size_and_certainty(part, verdict):
    assert verdicts(judged(run("a", 0.4), tables={"subgroups": {"a": [part]}})) == {"a": verdict}


@pytest.mark.parametrize(
    ("part", "verdict"),
    [
        (of_class("book", 0.2), "pass"),
        (of_class("book", 0.01), "fail"),
        (of_class("book", 0.0, high=0.7), "unsure"),
        (of_class("book", 0.0, boxes=10), "pass"),
    ],
)
def test_dead_class_weighs_size_and_certainty(part, verdict):
    assert verdicts(judged(run("a", 0.4), tables={"per_class": {"a": [part]}})) == {"a": verdict}


def test_a_class_that_is_found_only_below_its_shipped_threshold_is_dead():
    tables = {"per_class": {"a": [of_class("nut", 0.9)]}, "thresholds": {"a": [threshold("nut", recall=(0, 0, 0.1))]}}
    found = row(judged(run("a", 0.4), tables=tables), "a", "dead_class")
    assert found.verdict == "fail" and found.note.endswith("but 0% at its threshold of 0.3")


@pytest.mark.parametrize(
    ("labels", "wrong", "verdict"),
    [
        (0, (1.0, 0.8, 1.2), "fail"),
        (0, (0.05, 0.02, 0.1), "pass"),
        (0, (0.15, 0.01, 0.7), "pass"),
        (0, (1.0, 0.05, 4.0), "unsure"),
        (0, (0.15, None, None), "unsure"),
        (400, (1.0, 0.8, 1.2), "pass"),
        (400, (9.0, 8.0, 10.0), "fail"),
    ],
)
def test_false_alarms_weighs_the_labels_and_certainty(labels, wrong, verdict):
    tables = {"thresholds": {"a": [threshold("bolt"), threshold("fire", labels, wrong)]}}
    assert verdicts(judged(run("a", 0.4), tables=tables)) == {"a": verdict}
    assert verdicts(judged(run("a", 0.4), tables=tables, allow=["false_alarms"])) == {"a": "pass"}


def test_what_is_hard_for_all_is_said_once_and_leaves_the_run_that_holds_up_best():
    rows = {"top": [subgroup("night", 0.05)], "sturdy": [subgroup("night", 0.4)], "alike": [subgroup("night", 0.35)]}
    classes = dict.fromkeys(rows, (of_class("cyclist", 0.0),))
    results = judged(
        run("top", 0.6), run("sturdy", 0.5), run("alike", 0.4), tables={"subgroups": rows, "per_class": classes}
    )
    assert verdicts(results) == {"top": "fail", "sturdy": "pass", "alike": "pass"}
    assert advice(results).verdict.startswith("Ship sturdy")
    night, cyclist = hard_for_every_model(results, "parts")
    assert "site = night" in night and "cyclist" in cyclist
    assert [warning.text for warning in Findings(results, "parts").warnings() if "night" in warning.text] == [night]


def test_a_run_that_cannot_be_shipped_sets_no_bar_and_hard_parts_alone_always_leave_a_choice():
    rows = {"slow": [subgroup("night", 0.4)], "fast": [subgroup("night", 0.1)]}
    results = judged(run("slow", 0.5, 100), run("fast", 0.4, 5), tables={"subgroups": rows}, p95_ms=10)
    assert verdicts(results) == {"slow": "fail", "fast": "pass"}
    rows = {"a": [subgroup("night", 0.4), subgroup("rain", 0.1)], "b": [subgroup("night", 0.0), subgroup("rain", 0.4)]}
    assert verdicts(judged(run("a", 0.4), run("b", 0.5), tables={"subgroups": rows})) == {"a": "pass", "b": "fail"}


def test_nothing_is_hard_for_all_on_the_word_of_one_model():
    rows = {name: [subgroup("night", 0.0)] for name in ("a", "leaky", "zero")}
    runs = run("a", 0.4), run("a", 0.4, hardware="other"), run("leaky", 0.9, warnings=[LEAK]), run("zero", 0.001)
    assert set(verdicts(judged(*runs, tables={"subgroups": rows})).values()) == {"fail"}
