import random
import re

import pytest
from msgspec.structs import replace

from detbench.report.text.gate import regression_markdown, requirements_markdown
from detbench.results.keys import RunKey
from detbench.results.requirements import CHECKS
from detbench.results.rows import Run
from detbench.scoring.rows import RunWarning
from detbench.scoring.thresholds.goals import Goal
from detbench.verdict.advice import NO_EVIDENCE, NONE
from detbench.verdict.gate.gates import regression_gate, requirements_gate
from detbench.verdict.row_words import figure_of, status_of
from verdict.judged import advice, baseline, judged, of_class, row, run, subgroup, threshold

LEAK = RunWarning("leak", "24 of 26 scored images share a group or a near-duplicate with the training split")
UNKNOWN = RunWarning("unknown_training", "what it was trained on is unknown: set `trained_on`")
BOXES_ONLY = RunWarning("boxes_only", "only its boxes were judged, and not its masks: set `task: segment`")
RAMBLING = "word " * 300
STATED = {
    "p95_ms": 10.5,
    "streams": 4,
    "map": 0.39,
    "map_loss": 0.01,
    "false_positives_per_image": 0.2,
    "subgroup_retained": 0.7,
    "corruption_retained": 0.5,
    "file_mb": 20,
    "licences": ["MIT"],
    "classes": {"bolt": Goal(0.9, 0.8)},
}


def skipped(model, reason="there is no GPU"):
    key = RunKey("parts", model, "native", "plain", "local")
    return Run(key=key, kind="model", status="skipped", warnings=[RunWarning("skipped", reason)])


def drawn_run(draw, name):
    if draw.random() < 0.08:
        return skipped(name, RAMBLING)
    odd = [LEAK, RunWarning("likely_leak", RAMBLING), RunWarning("misread", RAMBLING)]
    warnings = [own for own in odd if draw.random() < 0.1] + [
        own for own in (UNKNOWN, BOXES_ONLY) if draw.random() < 0.4
    ]
    columns = {"streams": draw.choice([None, 2, 8]), "file_mb": draw.choice([None, 5.0, 50.0]), "warnings": warnings}
    columns |= {"licence": draw.choice([None, "MIT", "AGPL-3.0"]), "timing_disturbed": draw.random() < 0.2}
    if draw.random() < 0.08:
        columns |= {"status": "failed", "warnings": [RunWarning("failed", RAMBLING)]}
    return run(name, draw.choice([0.0, 0.2, 0.38, 0.4, 0.6]), draw.choice([None, 5.0, 10.0, 50.0]), **columns)


def drawn_results(draw):
    names = [f"m{index}" for index in range(draw.randint(1, 4))]
    tables = {
        "subgroups": {name: [subgroup("north", draw.choice([0.1, 0.4, 0.9, 0.9]), 0.2)] for name in names},
        "per_class": {name: [of_class("bolt", draw.choice([0.0, 0.6, 0.6, 0.6]))] for name in names},
        "thresholds": {
            name: [
                threshold(
                    "bolt", wrong=draw.choice([(0, 0, 0.02)] * 3 + [(9, 8, 10)]), min_precision=0.9, min_recall=0.8
                )
            ]
            for name in names
        },
    }
    stated = dict(draw.sample(sorted(STATED.items()), draw.choice([0, 1, 2, len(STATED)])))
    stated |= {"allow": draw.sample(CHECKS, draw.choice([0, 1, 6])), "prefer": draw.choice(["accurate", "fastest"])}
    naive = baseline(draw.choice([0.01, 0.39]), warnings=draw.choice([[], [LEAK]]))
    results = judged(*(drawn_run(draw, name) for name in names), naive, tables=tables, **stated)
    results.about.datasets["parts"] = replace(results.about.datasets["parts"], images=draw.choice([26, 200]))
    return results


def test_a_verdict_is_one_short_sentence_and_a_step_whatever_is_wrong():
    draw, headlines = random.Random(0), set()
    for _ in range(1500):
        found = advice(results := drawn_results(draw))
        cause, step = re.split(r"(?<=\.) (?=[A-Z])", found.verdict)
        assert len(cause.split()) <= 40 and len(step.split()) <= 20 and len(found.verdict.split()) <= 50, found.verdict
        assert "`" not in cause and "None" not in found.verdict
        assert found.verdict.lower() == f"{found.headline}: {found.reason}".lower()
        assert (found.headline not in (NONE, NO_EVIDENCE)) == bool(found.run.recommended)
        assert (found.headline == NONE) == (found.run.verdict == "fail")
        rows = results.verdicts[found.run.key]
        assert found.run.status == "skipped" or all(own in found.rows for own in rows if own.verdict != "pass")
        if found.run.recommended:
            assert ("training data is unknown" in cause) == (UNKNOWN in found.run.warnings)
            assert ("only its boxes" in cause) == (BOXES_ONLY in found.run.warnings)
            assert ("waived" in cause) == any(own.waived for own in rows)
        headlines.add(found.headline)
    assert headlines > {NONE, NO_EVIDENCE, "Ship m0"}


def test_a_leaking_split_is_the_cause_of_the_doubts_that_follow_from_it():
    results = judged(run("a", 0.4), baseline(0.8, warnings=[LEAK]), map=0.39, p95_ms=10)
    results.about.config["datasets"] = {"parts": {"split": "given"}}
    assert advice(results).headline == NO_EVIDENCE
    assert advice(results).reason == (
        f"{LEAK.text}, so a has no fair baseline, and is unsure on 2 more requirements. "
        "Replace `split: given` with shares."
    )
    assert [line.partition(":")[0] for line in advice(results).stated[:3]] == [
        "Unsure, lead over baseline",
        "Unsure, p95 latency",
        "Unsure, expected mAP",
    ]


@pytest.mark.parametrize(
    ("warnings", "allow", "status"),
    [
        ([], [], "pass"),
        ([UNKNOWN], [], "not checked"),
        ([UNKNOWN], ["leak"], "not checked"),
        ([RunWarning("likely_leak", "15 of 20")], [], "unsure"),
        ([LEAK], [], "fail"),
        ([LEAK], ["leak"], "waived"),
    ],
)
def test_no_leak_differs_from_not_checked(warnings, allow, status):
    results = judged(own := run("a", 0.4, warnings=warnings), old := run("old", 0.4, 30), allow=allow)
    assert status_of(row(results, "a", "leak"), own) == status
    assert (f"leak check: {status}" in requirements_markdown(requirements_gate(results), results)) == (status != "pass")
    in_the_open = regression_markdown(regression_gate(results, own, old, None, 0.1)).partition("<details>")[0]
    assert (f"{status.capitalize()}, leak check" in in_the_open) == (status != "pass")


def test_a_check_with_nothing_to_check_is_no_plain_pass():
    bare = judged(own := run("a", 0.4))
    tables = {"subgroups": {"a": [subgroup("north", 0.9)]}, "per_class": {"a": [of_class("nut", 0.9)]}}
    full = judged(run("a", 0.4), baseline(0.1), tables=tables)
    for check in ("baseline", "collapsed", "dead_class"):
        assert [status_of(row(results, "a", check), own) for results in (bare, full)] == ["not checked", "pass"]


def test_a_skipped_run_is_only_skipped():
    results = judged(run("a", 0.4), skipped("b"))
    (line,) = re.findall(r"\| b .*", requirements_markdown(requirements_gate(results), results))
    assert line == "| b | skipped |  |  |  | there is no GPU |"
    alone = judged(skipped("b", "it needs `device: cuda`. Add a GPU"))
    assert (
        advice(alone).reason.startswith("b was skipped, as it needs `device: cuda`. See") and not advice(alone).stated
    )
    assert "unsure" not in requirements_markdown(requirements_gate(alone), alone).lower()


def test_what_is_only_unsure_is_never_said_to_fail():
    results = judged(new := run("a", 0.4), old := run("b", 0.39), map=0.4, p95_ms=10)
    texts = requirements_markdown(requirements_gate(results), results)
    texts += regression_markdown(regression_gate(results, new, old, None, 0.1))
    assert texts.count("## Unsure") == 2 and "fail" not in texts.lower().replace("likely as a fail", "")


def test_a_figure_is_not_rounded_onto_the_limit_that_it_misses():
    found = row(judged(run("a", 0.4, file_mb=20.04), file_mb=20), "a", "file_mb")
    assert figure_of(found) == "20.04 MB against at most 20 MB"
