"""Each command's answer starts with its finding."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from detbench.data.steps import Audit, CrossingGroup, LeakedPair
from detbench.report.text.audit import audit_text
from detbench.report.text.history import history_text
from detbench.report.text.scores import scores_text
from detbench.report.text.validation import validation_text
from detbench.results.validation import ClassFigures, Validation
from detbench.scoring.predictions.score_files import ModelScore, Scores
from detbench.scoring.rows import CocoFigures, PairRow
from detbench.verdict.history import Entry, RunHistory

CLEAN = Audit(300, 900, 30, 100, 0, 0, 0, 0, [], [], {})


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ({}, "No leak: none of 100 held-out images shares a group or a near-duplicate with train."),
        ({"held_out_sharing_group": None}, "Leak only partly checked: no groups are known"),
        ({"held_out": 0}, "Leak not checked: no image is held out"),
        ({"held_out": 300}, "Leak not checked: every image is held out"),
        (
            {"held_out_sharing_group": 40, "held_out_near_duplicates": 3},
            "Leak: 40 of 100 held-out images share a group",
        ),
        ({"held_out_sharing_scene": 7}, "Leak: 7 of 100 held-out images share a scene"),
        (
            {"held_out_sharing_group": None, "held_out_near_duplicates": 3},
            "Leak: 3 of 100 held-out images have a near-",
        ),
    ],
)
def test_audit_tells_no_leak_from_not_checked(changes, finding):
    text = audit_text(replace(CLEAN, **changes))
    assert text.startswith(finding) and ("0 of" in text) == ("Leak not checked" not in finding)


def test_audit_gives_counts_and_a_few_examples():
    pairs = [LeakedPair(f"test/{index}.jpg", "test", f"train/{index}.jpg", "train", 0.95, False) for index in range(60)]
    groups = [CrossingGroup(f"clip{index}", ["test", "train"]) for index in range(20)]
    text = audit_text(replace(CLEAN, held_out_near_duplicates=60, pairs=pairs, groups_crossing_splits=groups))
    assert (text.count(".jpg"), text.count("clip")) == (6, 3) and len(text.splitlines()) <= 16
    assert "(60, of which --json lists all)" in text and "and 17 more" in text


@pytest.mark.parametrize(
    ("score", "ends", "finding"),
    [
        (0.5, (-0.15, -0.05), "new has the highest mAP, 50.0 against 40.0 for old. That lead is clear."),
        (0.5, (-0.25, 0.05), "new has the highest mAP, 50.0 against 40.0 for old. That lead may be chance."),
        (0.5, (None, None), "new has the highest mAP, 50.0 against 40.0 for old. That lead has no interval."),
        (0.405, (-0.02, 0.01), "new and old tie at the top, with an mAP of 40.5 against 40.0."),
    ],
)
def test_score_says_whether_the_lead_is_clear(score, ends, finding):
    blank = dict.fromkeys([*CocoFigures.__struct_fields__, "map_corrected", "map_low", "map_high"])
    models = [
        ModelScore(**blank | {"map": own}, name=name, warnings=[]) for name, own in (("old", 0.4), ("new", score))
    ]
    assert scores_text(Scores(models, [PairRow("old", "new", 0.4 - score, *ends)]), "detect").splitlines()[0] == finding


@pytest.mark.parametrize("classes", [3, 80])
def test_val_starts_with_its_finding_and_ends_with_it_after_a_long_table(classes):
    rows = [ClassFigures(f"class{index}", 9, (index + 1) / 100, 0.5, 0.5, 0.5) for index in range(classes)]
    lines = validation_text(Validation("a", "parts", 20, split="all", groups=20, map=0.4, per_class=rows)).splitlines()
    assert lines[0] == "a on parts: mAP 40.0 on all 20 images." and "Weakest class: class0" in "".join(lines[:4])
    assert lines[0] in lines[-20:] and any(line.startswith("Leak not checked") for line in lines[-20:])


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ({"change": 0.02}, "shows no regression, and its mAP changed by +2.0 points"),
        ({"not_compared": "no image is shared"}, "was not compared with an earlier one"),
        ({"map": None, "status": "failed"}, "has no mAP"),
    ],
)
def test_history_starts_with_the_latest_run(changes, finding):
    first = Entry("a", datetime(2026, 1, 1, tzinfo=UTC), "ok", "pass", 9, 0.4, *[None] * 3, "n" * 90, 0.1, 5, 6, None)
    lines = history_text([RunHistory("parts/a", "parts", "a", [first, replace(first, **changes)])]).splitlines()
    assert finding in " ".join(lines[:2]) and max(map(len, lines)) <= 100
    assert sum(line.startswith("2026-01-01") for line in lines) == 2
