import html
import json
import subprocess

import cv2
import pytest

import squares
from detbench.measure.machine.health import Watch
from frozen import V1, V2
from project import DETBENCH, Project, check, detbench

pytestmark = pytest.mark.slow


def test_requirements_change_with_no_new_measurement_and_every_place_gives_one_verdict(project):
    project.add_model("blunt", box_width=12.5)
    project.config["requirements"] = {"map": 50}
    project.run_here()
    assert [check(project.folder, *words)[0] for words in ((), ("--strict",))] == [0, 0]

    project.config["requirements"] = {"licences": ["MIT"], "classes": {"red": {"recall": "50%"}}}
    said = project.run().stdout
    assert project.ran == {"choose_thresholds": 2, "compare": 1, "report": 1}
    assert project.table("thresholds").query("`class` == 'red'").min_recall.tolist() == [0.5, 0.5]
    status, printed = check(project.folder / "results", "--json")
    (verdict,) = json.loads(printed)["advice"]
    assert (status, check(project.folder, "--allow-unsure")[0]) == (1, 1) and "Set the model's `licence`" in verdict
    files = ((project.folder / "results" / name).read_text() for name in ("comparison.md", "report.html"))
    for text in (said, check(project.folder)[1], *files):
        assert verdict in " ".join(html.unescape(text).replace("\\", "").split())

    project.config["requirements"] = {"file_mb": 0.0001}
    project.run_here()
    status, printed = check(project.folder)
    assert project.ran == {} and status == 1 and "Ship none" in printed
    with subprocess.Popen([*DETBENCH, "check", project.folder], stdout=subprocess.PIPE) as unread:
        unread.stdout.close()
    assert unread.returncode == 1


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    """`mixed` draws better boxes than `old` and so scores higher, but misses a third of the green squares."""
    project = Project(tmp_path_factory.mktemp("rivals"), clips=120)
    labels = project.labels["annotations"]

    def saved(name, width, lost=lambda item: False, **more):
        boxes = [
            item | {"bbox": [*item["bbox"][:2], width, squares.CELL], "score": 0.9} for item in labels if not lost(item)
        ]
        (project.folder / f"{name}.json").write_text(json.dumps(boxes))
        project.config["models"][name] = {"predictions": f"{name}.json", "trained_on": "none"} | more

    (project.folder / "seen.txt").write_text("clip00_frame0.png")
    saved("old", 14)
    saved("better", 16)
    saved("leaky", 16, trained_on="seen.txt")
    saved("mixed", 16, lambda item: item["category_id"] == 2 and item["id"] % 3 == 0)
    project.config["protocol"]["resamples"] = 200
    project.run_here()
    return project


def test_a_candidate_that_gains_overall_and_loses_one_class_fails_by_name(rivals):
    assert rivals.row("mixed")["map"] > rivals.row("old")["map"]
    status, printed = check(rivals.folder, "--candidate", "mixed", "--against", "old")
    assert (
        status == 1
        and "mixed is worse than old\n\nIt is worse on AP of green" in printed
        and "margin is 1 in points" in printed
    )
    assert check(rivals.folder, "--candidate", "mixed", "--against", "old", "--margin", "40", "--strict")[0] == 0
    status, printed = check(rivals.folder, "--candidate", "squares/better", "--against", "old", "--json", "--strict")
    assert status == 0 and {item["kind"] for item in json.loads(printed)["comparisons"]} == {"map", "class", "subgroup"}


def test_a_leak_fails_and_latency_that_was_not_compared_is_unsure(rivals):
    status, printed = check(rivals.folder, "--candidate", "leaky", "--against", "old")
    assert status == 1 and "Fail, leak check" in printed
    words = "--candidate", "sharp", "--against", "old"
    assert "not timed head to head" in check(rivals.folder, *words)[1]
    assert [check(rivals.folder, *words, *more)[0] for more in ((), ("--strict",))] == [0, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--candidate", "old"], "together"),
        (["--candidate", "olld", "--against", "better"], "Did you mean `old`"),
        (["--candidate", "old", "--against", "squares/old"], "Give two runs"),
        (["--margin", "-1"], "from 0 to 100"),
        (["--strict", "--allow-unsure"], "not allowed with"),
    ],
)
def test_bad_input_exits_with_2(rivals, words, message):
    status, printed = check(rivals.folder, *words)
    assert status == 2 and message in printed


def test_no_results_are_bad_input_and_older_ones_are_judged_again(tmp_path):
    assert check(tmp_path)[0] == 2
    status, printed = check(V1, "--json")
    assert status == 0 and json.loads(printed)["advice"][0].startswith("Ship blunt")
    status, printed = check(V2, "--json")
    assert status == 0 and '"false_alarms"' in printed
    new, old = (f"squares/blunt/native/onnx_fp{bits}/local" for bits in (16, 32))
    status, printed = check(V2, "--candidate", new, "--against", old, "--allow-unsure")
    assert status == 1 and "run this config again" in printed


def test_audit_fails_on_a_leak_only_when_asked(real_data, project):
    leaky = real_data / "traffic-yolo"
    assert [detbench("audit", leaky, *words).returncode for words in ((), ("--fail-on-leak",))] == [0, 1]
    unsplit = detbench("audit", project.folder / "squares", "--fail-on-leak")
    assert unsplit.returncode == 2 and "no leak could be found" in unsplit.stderr
    project.config["datasets"]["squares"] |= {"split": {"train": 0.5, "test": 0.5}, "leakage": False}
    project.run_here()
    assert detbench("audit", project.folder / "results" / "splits" / "squares", "--fail-on-leak").returncode == 0


@pytest.mark.parametrize("shown_by", ["names", "metadata"])
def test_audit_checks_the_groups_that_init_would_propose(tmp_path, shown_by):
    """No two frames are alike, so only their clip gives the leak away."""
    rows = ["file,Clip"]
    for number in range(24):
        clip, split = number // 4, "val" if number % 4 == 0 else "train"
        name = f"video{clip}_frame{number}" if shown_by == "names" else f"p{number}"
        for kind in ("images", "labels"):
            (tmp_path / kind / split).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / "images" / split / f"{name}.png"), squares.draw(number)[0])
        (tmp_path / "labels" / split / f"{name}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
        rows.append(f"{name}.png,{clip}")
    (tmp_path / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [nut]\n")
    if shown_by == "metadata":
        (tmp_path / "frames.csv").write_text("\n".join(rows))
    result = detbench("audit", tmp_path, "--fail-on-leak")
    assert result.returncode == 1 and "6 of 6 held-out images share a group" in result.stdout
    assert "0 of 6 held-out images have a near-duplicate" in result.stdout and "The groups come from" in result.stdout


def test_scoring_the_exports_own_training_images_is_unsure_until_trained_on_is_set(project):
    squares.write_export(project.folder / "export", lambda clip, _: "train" if clip < 18 else "test")
    project.config["datasets"] = {"export": {"path": "export"}}
    for trained_on, verdict in ((None, "unsure"), ("given", "fail"), ("none", "pass")):
        project.config["models"]["sharp"]["trained_on"] = trained_on
        assert project.run_here().verdict[0] == verdict
        assert check(project.folder, "--allow-unsure")[0] == (verdict != "pass")
    project.config["models"]["sharp"]["trained_on"] = None
    project.config["datasets"]["export"]["split"] = "given"
    assert project.run_here().verdict[0] == "pass"


def test_a_misspelt_class_stops_the_run_before_any_model_runs(project):
    project.config["requirements"] = {"classes": {"gren": {"recall": 0.5}}}
    for _ in range(2):  # as the labels are read, and once they have been
        result = project.run(fails=True)
        assert result.returncode == 2 and "Did you mean `green`" in result.stderr
        assert not {"predict", "time", "score"} & project.ran.keys()


def test_a_timing_that_a_disturbance_left_unsure_is_taken_again_by_the_next_run(project, monkeypatch):
    project.config["requirements"] = {"p95_ms": 0.001}
    monkeypatch.setattr(Watch, "_busy_share", 1.0)
    for _ in range(2):
        project.run_here()
        assert project.ran["time"] == 1 and project.row("sharp")["verdict"] == "unsure"
    assert project.ran == {"time": 1} and check(project.folder, "--allow-unsure")[0] == 1
    monkeypatch.setattr(Watch, "_busy_share", 0.0)
    for timings in (1, 0):
        project.run_here()
        assert project.ran["time"] == timings and project.row("sharp")["verdict"] == "fail"
