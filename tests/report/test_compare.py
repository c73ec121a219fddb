"""The merge, on job folders that are built by hand."""

import json
import subprocess
import sys
from dataclasses import replace as with_arrays
from pathlib import Path

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from detbench.engine.failures import JobOrigin
from detbench.engine.steps import ERROR_MARK, SKIPPED, log_of
from detbench.measure.steps import PREDICT, TIME, Device, Health, Iteration, Setup, Timing
from detbench.models.card import Limits
from detbench.models.steps import Machine, Provenance
from detbench.report.compare import compare
from detbench.report.html.page import render
from detbench.report.text.terminal import summarise
from detbench.results.keys import RunKey
from detbench.results.manifest import Declared, Manifest, PlannedCorruption, PlannedDataset, PlannedRun
from detbench.results.requirements import Requirements
from detbench.results.store import ResultTables
from detbench.scoring.rows import CorruptionScore, Interval, LeakageGap, OperatingPoint
from detbench.scoring.steps import LEAKAGE_GAP, SCORE, SCORE_CORRUPTION
from scenes import clips
from scoring.job_folders import score, write_dataset, write_shards

KEY = RunKey("parts", "net", "native", "plain", "local")
OWN, CLASSES = ["w", "x", "y", "z"], {"w": "a", "x": "b", "y": "c", "z": "d"}
RUN = PlannedRun(KEY, "model", detections=["work/found/0", "work/found/1"], classes=CLASSES, score="work/score")
DATASET = PlannedDataset("parts", False, True, False, "work/data", None, None, {})
PROTOCOL = {"conf_speed": 0.25, "nms_iou": 0.7}
PROVENANCE = Provenance(
    source_sha256="source",
    artifact_sha256="artifact",
    input_size="64x64",
    has_fixed_size=True,
    parameters=7,
    file_mb=1.5,
    licence="MIT",
    machine=Machine("scorer", "cpu", None, {}),
    limits=Limits(0.2, 0.6, 100),
    notes=["on every shard"],
)


@pytest.fixture(autouse=True)
def scored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, groups, (found,) = clips(0, 8, longest=1)
    dataset = write_dataset(Path("work/data"), truth, groups, list(CLASSES.values()))
    shards = write_shards(
        Path("work/found"), with_arrays(found, score=found.score.round(2)), OWN, groups % 2, PROVENANCE
    )
    return score(Path("work/score"), dataset, shards, classes=CLASSES)


def manifest(*runs, dataset=DATASET, jobs=None):
    return Manifest({}, PROTOCOL, Requirements(), [dataset], list(runs), jobs or {})


def merged(*runs, **more):
    compare(manifest(*runs, **more), Path("results"))
    return ResultTables.load(Path("results"))


def failed(folder, rule, cause):
    Path(log_of(folder)).parent.mkdir(parents=True, exist_ok=True)
    Path(log_of(folder)).write_text(f"{ERROR_MARK}{cause}\n")
    return {folder: JobOrigin(rule, [])}


def timed(name, inference_ms, warnings=(), started=1000.0, load=0.0):
    samples = [Iteration("0.png", 1.0, time, 2.0) for time in inference_ms]
    machine, health = Machine("timer", "chip", "card", {"lib": "1"}), Health(load, 1500.0, False, 2, 30.0, 40.0)
    setup = Setup("plain", "native", 64, Device(), 0.25, 0.7, 100)
    timing = Timing(samples, machine, health, list(warnings), 4, 1, started, started + 1, 99.0, setup)
    TIME.write(Path("work", name), timing)
    return f"work/{name}"


def kinds(run):
    return [warning.kind for warning in run.warnings if warning.kind != "small_sample"]


def test_each_figure_lands_in_its_own_column(scored):
    figures = replace(
        scored.figures, map=0.5, map50=0.51, map75=0.52, map_small=0.53, map_medium=0.54, map_large=0.55, mar=0.56
    )
    worst = replace(scored.subgroups[0], attribute="site", value="north", map=0.1)
    changed = {"interval": Interval(0.4, 0.3, 0.6), "operating_point": OperatingPoint(0.7, 0.8, 0.9, 1.1)}
    SCORE.write(Path("work/score"), replace(scored, figures=figures, worst_subgroup=worst, **changed))
    results = merged(RUN)
    expected = {
        **{"run_id": "parts/net/native/plain/local", "split": "all", "status": "ok", "images": 8, "rank": 1},
        **{
            name: getattr(figures, name)
            for name in ("map", "map50", "map75", "map_small", "map_medium", "map_large", "mar")
        },
        **{"map_corrected": 0.4, "map_low": 0.3, "map_high": 0.6, "map_at_speed_conf": scored.map_at_speed_conf},
        **{"threshold": 0.7, "threshold_precision": 0.8, "threshold_recall": 0.9, "false_positives_per_image": 1.1},
        **{"worst_subgroup": "site: north", "worst_subgroup_map": 0.1, "licence": "MIT", "machine": "scorer"},
        **{"source_sha256": "source", "artifact_sha256": "artifact", "dataset_sha256": "labels"},
        **{"input_size": "64x64", "parameters": 7, "file_mb": 1.5},
    }
    (row,) = results.arrow("comparison").to_pylist()
    assert {name: row[name] for name in expected} == expected
    assert json.loads(row["protocol"]) == {
        "conf_speed": 0.25,
        "nms_iou": 0.6,
        "conf_map": 0.2,
        "max_boxes": 100,
        "max_detections": 100,
    }
    for name in ("subgroups", "errors", "confusion", "worst_images"):
        assert getattr(results, name) == {KEY: getattr(scored, name)}, name
    assert results.resamples == {KEY: [scored.resamples]} and len(results.per_class[KEY]) == 4


def test_provenance_is_the_first_shards_with_the_notes_of_all():
    PREDICT.write(Path("work/found/1"), replace(PROVENANCE, parameters=8, notes=["on every shard", "on one"]))
    (run,) = merged(RUN).runs
    assert run.parameters == 7
    assert [warning.text for warning in run.warnings if warning.kind == "note"] == ["on every shard", "on one"]


def test_a_warning_of_any_shard_reaches_the_row_the_summary_and_the_page():
    PREDICT.write(Path("work/found/1"), replace(PROVENANCE, warnings=["only boxes were scored"]))
    results = merged(RUN)
    for text in (results.runs[0].note, summarise(results, Path("page")), render(results, "results")):
        assert "only boxes were scored" in text


def test_repeats_give_an_interval_and_the_most_disturbed_ones_readings():
    repeats = [timed("calm", [6.0, 8.0], started=2000.0), timed("busy", [10.0, 12.0], ["it was busy"], load=0.9)]
    results = merged(replace(RUN, timings=repeats))
    (run,) = results.runs
    assert (run.preprocess_ms, run.inference_ms, run.postprocess_ms, run.total_ms) == (1, 9, 2, 12)
    assert (run.total_p50_ms, run.total_p95_ms, run.total_p99_ms, run.fps) == pytest.approx(
        (12, 14.7, 14.94, 1000 / 12)
    )
    assert (run.total_ms_low, run.total_ms_high) == pytest.approx((0, 12 + 2 * 12.706), abs=0.001)
    assert (run.other_cpu_load, run.gpu_clock_mhz, run.gpu_energy_mj, run.gpu_memory_mb) == (0.9, 1500, 30, 40)
    assert (run.gpu_throttled, run.gpu_other_processes, run.threads, run.peak_memory_mb) == (False, 2, 4, 99)
    assert (run.machine, run.cpu, run.gpu, run.versions) == ("timer", "chip", "card", '{"lib": "1"}')
    assert run.timed_at.timestamp() == 1000 and "it was busy; noisy timing: its repeats differ by 33%" in run.note
    assert [(row.repeat, row.inference_ms) for row in results.timing_samples[KEY]] == [(0, 6), (0, 8), (1, 10), (1, 12)]


def test_runs_that_share_their_jobs_each_get_their_own_rows():
    first = replace(
        RUN, timings=[timed("time", [5.0])], declared=Declared(licence="GPL", image_size=32, predates_export=True)
    )
    second = replace(first, key=replace(KEY, model="twin"), declared=Declared())
    results = merged(first, second)
    assert [kinds(run) for run in results.runs] == [["note", "image_size", "note", "note"], ["note"]]
    assert [(run.licence, run.tied_with) for run in results.runs] == [("GPL", "twin"), ("MIT", "net")]
    assert results.per_class.keys() == results.timing_samples.keys() == {first.key, second.key}


def test_a_failed_timing_fails_the_row_and_a_failed_extra_does_not(scored):
    jobs = failed("work/time", "time", "no memory") | failed("work/jpeg", "predict", "no memory")
    jobs["work/jpeg-score"] = JobOrigin("score_corruption", ["work/data", "work/jpeg"])
    corrupted = replace(
        RUN, key=replace(KEY, model="other"), robustness=[PlannedCorruption("jpeg", 1, "work/jpeg-score")]
    )
    untimed, whole = merged(replace(RUN, timings=["work/time"]), corrupted, jobs=jobs).runs
    assert (untimed.status, untimed.map, untimed.total_ms) == ("failed", scored.figures.map, None)
    assert whole.status == "ok" and "its mAP under jpeg was not measured: predict failed: no memory" in whole.note


def test_a_dataset_that_was_not_read_stands_in_for_every_job():
    lost = "work/prepare_dataset/lost"
    dataset = replace(DATASET, prepared=lost, exported=lost, edge_cases=lost, leakage={"net": lost})
    run = PlannedRun(
        KEY,
        "model",
        score=lost,
        fp32_score=lost,
        further={"score_edge_cases": lost},
        robustness=[PlannedCorruption("jpeg", 1, lost)],
    )
    results = merged(run, dataset=dataset, jobs=failed(lost, "prepare_dataset", "no labels"))
    assert [(run.status, run.note) for run in results.runs] == [("failed", "prepare dataset failed: no labels")]
    assert "could not be read" in Path("results/comparison.md").read_text()


def test_a_skipped_model_stands_in_for_its_jobs_beside_one_that_ran():
    Path("work/model").mkdir()
    Path("work/model", SKIPPED).write_text("it needs a GPU")
    LEAKAGE_GAP.write(Path("work/gap"), LeakageGap(0.9, 0.5, 0.4, 0.3, 0.45))
    dataset = replace(DATASET, leakage={"net": "work/gap", "big": "work/model"})
    big = PlannedRun(replace(KEY, model="big"), "model", score="work/model")
    results = merged(
        big, RUN, PlannedRun(replace(KEY, model="odd"), "model", skipped="no such format"), dataset=dataset
    )
    assert [(run.status, run.note) for run in results.runs[1:]] == [
        ("skipped", "it needs a GPU"),
        ("skipped", "no such format"),
    ]
    assert [msgspec.structs.astuple(row)[1:] for row in results.leakage] == [
        ("net", 0.9, 0.5, 0.4, 0.3, 0.45, None),
        ("big", None, None, None, None, None, "it needs a GPU"),
    ]


def test_mpc_is_over_coco_c_alone_once_any_of_it_ran(scored):
    def corrupted(name, severity, value):
        SCORE_CORRUPTION.write(Path(f"work/{name}{severity}"), CorruptionScore(value, Interval(), None))
        return PlannedCorruption(name, severity, f"work/{name}{severity}")

    own = [corrupted("jpeg", 1, 0.3), corrupted("jpeg", 2, 0.1), corrupted("rain", 1, 0.4)]
    assert merged(replace(RUN, robustness=own)).runs[0].mpc == pytest.approx(0.3)
    results = merged(replace(RUN, robustness=[*own, corrupted("coco_c_fog", 1, 0.05)]))
    assert results.runs[0].rpc == results.robustness[KEY][-1].retained == 0.05 / scored.figures.map


@pytest.mark.parametrize(("own", "flags"), [(0.398, []), (0.39, ["precision", "published"])])
def test_a_lossy_artifact_and_a_missed_published_figure_are_flagged(scored, own, flags):
    for folder, value in (("work/score", own), ("work/full", 0.4)):
        SCORE.write(Path(folder), replace(scored, figures=replace(scored.figures, map=value), box_map=value))
    (run,) = merged(replace(RUN, fp32_score="work/full", declared=Declared(published_map=40.0))).runs
    assert kinds(run) == ["note", *flags]
    assert (run.fp32_diff, run.fp32_diff_high, run.fp32_retained) == pytest.approx((own - 0.4, own - 0.4, own / 0.4))


def test_pictures_show_confident_detections_in_the_datasets_classes():
    pictures = merged(RUN).pictures
    boxes = [box for picture in pictures for box in picture.panels[1].boxes if box.score is not None]
    assert [panel.title for panel in pictures[0].panels] == ["labels", "net"]
    assert boxes and {box.class_name for box in boxes} <= set("abcd") and np.min([box.score for box in boxes]) >= 0.25


@pytest.mark.slow
def test_the_two_commands_write_the_tables_and_the_page():
    def command(module, *words):
        line = [sys.executable, "-m", f"detbench.report.{module}", *words, "--results", "out"]
        return subprocess.run(line, capture_output=True, text=True)

    Path("manifest.json").write_text("{}")
    refused = command("compare", "--manifest", "manifest.json")
    assert refused.returncode == 2 and "manifest.json is not a manifest" in refused.stderr
    Path("manifest.json").write_bytes(msgspec.json.encode(manifest(replace(RUN, timings=[timed("time", [5.0])]))))
    assert [command("compare", "--manifest", "manifest.json").stderr, command("report").stderr] == ["", ""]
    assert "Verdict on local" in Path("out/summary.txt").read_text()


def test_the_total_time_is_the_mean_and_not_the_median():
    (run,) = merged(replace(RUN, timings=[timed("time", [1.0, 1.0, 10.0])])).runs
    assert (run.total_ms, run.total_p50_ms) == (7, 4)
