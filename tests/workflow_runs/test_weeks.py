"""`check --against` another results folder, `history` and `track`, on folders whose weights are gone."""

import copy
import json
import shutil

import pytest
from msgspec.structs import replace

import detbench
import shaped
from browser import chromium
from detbench.results.store import ResultTables
from frozen import V1, V2
from project import Project, check
from project import detbench as command

pytestmark = pytest.mark.slow
NAME = "<b>best</b>"


def kept(project, folder):
    """As CI keeps an artifact."""
    project.run_here()
    return shutil.copytree(project.folder / "results", folder, ignore=shutil.ignore_patterns(".*", "splits"))


@pytest.fixture(scope="module")
def weeks(tmp_path_factory):
    """Each week has the test set and the detections that its name says."""
    root = tmp_path_factory.mktemp("weeks")
    project, folders = Project(root / "project", clips=90), {}
    project.config["protocol"]["resamples"] = 200
    project.config["models"] = {NAME: {"predictions": "found.json", "trained_on": "none"}}

    def week(name, images, lost=lambda item: False, relabelled=(), renamed=False):
        labels = copy.deepcopy(project.labels)
        labels["images"] = [image for image in labels["images"] if image["id"] in images]
        own = labels["annotations"] = [item for item in labels["annotations"] if item["image_id"] in images]
        boxes = [
            item | {"bbox": [*item["bbox"][:2], 12 + item["id"] % 5, 16], "score": 0.9}
            for item in own
            if not lost(item)
        ]
        for item in own:
            item["bbox"][2] -= 3 * (item["image_id"] in relabelled)
        for image in labels["images"] if renamed else ():
            images_folder = project.folder / "squares" / "images"
            image["file_name"] = shutil.copy(
                images_folder / image["file_name"], images_folder / f"new{image['id']}.png"
            ).name
        (project.folder / "squares" / "labels.json").write_text(json.dumps(labels))
        (project.folder / "found.json").write_text(json.dumps(boxes))
        folders[name] = kept(project, root / name)

    week("first", range(1, 61))
    week("loses green", range(1, 61), lambda item: item["category_id"] == 2 and item["id"] % 2)
    week("grown", range(11, 91), lambda item: item["image_id"] > 60, relabelled=(11, 12), renamed=True)
    week("little shared", range(51, 91))
    week("none shared", range(61, 91))
    shutil.rmtree(project.folder)
    return folders


def gate(new, old, *words):
    status, printed = check(new, "--candidate", NAME, "--against", str(old), *words)
    return status, json.loads(printed) if "--json" in words else printed.replace("\\", "")


def test_a_lost_class_fails_in_a_few_lines_with_the_figures_of_each_folder(weeks):
    status, printed = gate(weeks["loses green"], weeks["first"])
    in_the_open = printed.partition("<details>")[0]
    assert status == 1 and in_the_open.startswith(f"## Fail: {NAME} is worse than {NAME} of 20")
    assert (
        "AP of green" in in_the_open
        and "the 60 images and 180 labels" in in_the_open
        and len(in_the_open.splitlines()) <= 16
    )
    overall = gate(weeks["loses green"], weeks["first"], "--json")[1]["comparisons"][0]
    stored = [detbench.load(weeks[name]).comparison["map"].item() for name in ("loses green", "first")]
    assert [overall["candidate"], overall["against"]] == pytest.approx(stored)
    assert gate(weeks["first"], weeks["loses green"])[0] == 0


def test_a_harder_test_set_is_no_regression_and_renamed_images_are_still_paired(weeks):
    assert (
        detbench.load(weeks["grown"]).comparison["map"].item()
        < detbench.load(weeks["first"]).comparison["map"].item() - 0.1
    )
    _, found = gate(weeks["grown"], weeks["first"], "--json")
    assert (found["pairing"]["images"], found["pairing"]["relabelled"]) == (48, 2)
    assert {item["change"] for item in found["comparisons"]} == {0} and {"map", "class", "subgroup"} <= {
        item["kind"] for item in found["comparisons"]
    }


def test_too_few_shared_images_are_no_pass(weeks):
    status, printed = gate(weeks["little shared"], weeks["first"], "--allow-unsure")
    assert status == 1 and "only 10 of the 60" in printed
    status, printed = gate(weeks["none shared"], weeks["first"])
    assert status == 2 and "scored no image with the same labels" in printed


def test_a_class_that_is_no_longer_scored_is_no_pass_and_a_new_one_is_only_named(project, tmp_path):
    project.config["models"] = {NAME: {"predictions": "found.json", "trained_on": "none"}}
    (project.folder / "found.json").write_text(
        json.dumps([own | {"score": 0.9} for own in project.labels["annotations"]])
    )
    both = kept(project, tmp_path / "both")
    project.config["datasets"]["squares"]["score_classes"] = ["red"]
    red = kept(project, tmp_path / "red")
    lost, said_of_lost = gate(red, both, "--allow-unsure")
    del project.config["datasets"]["squares"]["score_classes"]
    project.save()
    added, said_of_added = gate(both, red)
    assert (lost, added) == (1, 0) and "not scored on green" in said_of_lost and "not compared: green" in said_of_added


def test_bad_folders_exit_with_2(weeks, tmp_path):
    bare = shutil.copytree(weeks["first"], tmp_path / "bare", ignore=shutil.ignore_patterns("detections"))
    cut = ResultTables.load(shutil.copytree(weeks["first"], tmp_path / "cut"))
    cut.about.protocol["conf_map"] = 0.25
    rewrite(cut, tmp_path / "cut")
    for other, message in [
        (weeks["grown"], "own results folder"),
        (tmp_path / "absent", "holds no comparison.parquet"),
        (bare, "Keep the whole results folder"),
        (tmp_path / "cut", "differ in protocol.conf_map"),
        (V2, "Name one with --against-run"),
    ]:
        status, printed = gate(weeks["grown"], other)
        assert status == 2 and message in printed


def rewrite(results, folder):
    results.save(folder.with_suffix(".new"))
    shutil.copy(folder.with_suffix(".new") / "comparison.parquet", folder)


def test_latency_of_another_day_or_machine_is_never_head_to_head(project, tmp_path):
    old, words = kept(project, tmp_path / "old"), ["--candidate", "sharp", "--against", str(tmp_path / "old")]

    def against(**changes):
        for folder, own in ((project.folder / "results", {}), (old, changes)):
            results = ResultTables.load(folder)
            times = {"total_ms": 10.0, "total_p50_ms": 10.0, "total_p95_ms": 11.0, "timing_disturbed": False}
            results.comparison = [replace(run, **times | own) for run in results.runs]
            rewrite(results, folder)
        status, printed = check(project.folder, *words)
        assert "head to head" not in printed
        return status, printed

    assert against(machine="another runner")[0] == 0
    status, printed = against(total_ms=4.0, total_p50_ms=4.0, total_p95_ms=5.0)
    assert status == 1 and "worse on latency" in printed and "timed in another run" in printed
    status, printed = against(cpu="a slow one", total_ms=99.0)
    assert status == 1 and "the machines differ" in printed and "requirements.p95_ms" in printed
    project.config["requirements"] = {"p95_ms": 60_000}
    shutil.rmtree(project.folder / "results")
    project.run_here()
    assert against(cpu="a slow one")[0] == 0


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_scoring_again_gives_the_stored_figures_with_shapes_and_ignored_classes(project, tmp_path, task):
    if task != "detect":
        shaped.judged_on(project, task)
        shaped.write_model(project.folder / "shaped.onnx", task, angle=shaped.ANGLE + 0.2)
    else:
        project.add_model("sharp", names=("red", "red"), box_width=14)
    project.config["datasets"]["squares"] |= {"ignore_classes": ["green"]}
    kept(project, tmp_path / "old")
    (run,) = project.table().itertuples()
    found = json.loads(check(project.folder, "--candidate", run.model, "--against", str(tmp_path / "old"), "--json")[1])
    figures = {
        item["name"]: (item["candidate"], item["against"]) for item in found["comparisons"] if item["kind"] != "latency"
    }
    stored = {
        f"{row.attribute} = {row.value}": row.map
        for row in project.table("subgroups").dropna(subset="map").itertuples()
    }
    assert figures.pop("mAP") == pytest.approx((run.map, run.map), abs=1e-6) and run.map >= 0.5
    assert {name: figures[name][0] for name in stored} == pytest.approx(stored, abs=1e-6)


def test_released_results_can_be_gated_against(square_project):
    square_project.run_here()
    words = "--candidate", "sharp", "--against-run", "squares/blunt/native/onnx_fp32/local", "--json", "--against"
    found = json.loads(check(square_project.folder, *words, str(V2))[1])
    assert found["pairing"]["images"] > 0 and found["comparisons"][0]["change"] > 0.3 and found["operating_points"]


def test_history_is_in_time_order_and_marks_regressions_and_changed_test_sets(weeks, tmp_path):
    folders = [*sorted(weeks.values()), weeks["first"], V1, V2]
    done = command("history", *folders, "--json", "-o", tmp_path / "history.html")
    (entries,) = (run["entries"] for run in json.loads(done.stdout)["runs"] if run["name"] == NAME)
    assert [entry["results"] for entry in entries] == list(map(str, weeks.values()))
    assert [entry["test_set_changed"] for entry in entries] == [False, False, True, True, True]
    assert [bool(entry["regressions"]) for entry in entries] == [False, True, False, False, False]
    assert entries[1]["weakest_class"] == "green" and entries[2]["paired_images"] == 48
    printed = command("history", *weeks.values()).stdout
    assert (
        "a regression in mAP, AP of green" in " ".join(printed.split()) and max(map(len, printed.splitlines())) <= 100
    )
    assert command("history", weeks["first"], "-o", weeks["first"] / "comparison.csv").returncode == 2
    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "history.html").as_uri())
        page.wait_for_selector(".point")
        assert NAME in page.locator(".legendtext").all_text_contents() and page.locator("b").count() == 0
        assert page.locator(".shape-label-text").count() >= 3


def test_track_logs_each_result_once_even_after_a_cut_try(weeks, tmp_path):
    from mlflow import MlflowClient

    uri = f"sqlite:///{tmp_path}/mlflow.db"

    def track(name):
        done = command("track", weeks[name], "--mlflow", uri, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    (weeks["first"] / "report.html").write_text("the page")
    assert track("first").startswith("Logged") and "already logged" in track("first")
    client = MlflowClient(uri)
    experiments = [client.get_experiment_by_name("detbench").experiment_id]
    parent, child = sorted(client.search_runs(experiments), key=lambda run: bool(run.data.metrics))
    assert (
        child.data.metrics["map"] == detbench.load(weeks["first"]).comparison["map"].item()
        and "ap.green" in child.data.metrics
    )
    assert (child.info.run_name, child.data.tags["detbench.verdict"]) == (NAME, parent.data.tags["detbench.verdict"])
    assert parent.data.params["protocol.resamples"] == "200"
    assert {"report.html", "config.yaml", "verdict.md"} <= {
        own.path for own in client.list_artifacts(parent.info.run_id)
    }
    client.update_run(parent.info.run_id, "RUNNING")
    assert track("first").startswith("Logged") and track("grown").startswith("Logged")
    assert len(client.search_runs(experiments)) == 4
    refused = command("track", weeks["first"], "--mlflow", "nosuch://user:hunter2@127.0.0.1/db", cwd=tmp_path)
    assert refused.returncode == 2 and "cannot log to" in refused.stderr and "hunter2" not in refused.stderr
