"""The results and configs of every released format version keep working."""

import contextlib
import json
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

from browser import view, whole_report
from detbench.report.report import write_report
from detbench.results.store import ResultTables
from detbench.step import STEPS
from frozen import V1, V2, write_inputs
from project import detbench, run_first_jobs

pytestmark = pytest.mark.slow


def holds_all(rows, released):
    """Later versions may add columns."""
    return len(rows) == len(released) and all(
        old.items() <= new.items() for old, new in zip(released, rows, strict=True)
    )


@pytest.fixture(scope="module", params=[V1, V2], ids=lambda folder: folder.name)
def released(request):
    return request.param


def test_stored_results_open_whole(released, tmp_path):
    ResultTables.load(released / "results").save(tmp_path / "saved")
    for path in (released / "results").glob("*.parquet"):
        assert holds_all(*(pq.read_table(file).to_pylist() for file in (tmp_path / "saved" / path.name, path))), path
    write_report(shutil.copytree(released / "results", tmp_path / "results"))
    with whole_report(tmp_path / "results") as page:
        assert "ready/made" in view(page, "table").inner_text() and "A minus B" in view(page, "compare").inner_text()
        assert released != V1 or view(page, "worst").locator(".box").count() > 0
        assert released == V1 or "At confidence 0.25" in page.locator("body").inner_text()


@pytest.fixture(scope="module")
def today(released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("today")
    config = write_inputs(folder, version=released)
    with contextlib.chdir(folder):
        run_first_jobs(config, *STEPS)
    result = detbench("run", config, "-d", folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_a_released_config_keeps_its_run_ids_split_and_accuracy(released, today):
    def both(name):
        return (pd.read_parquet(folder / "results" / f"{name}.parquet") for folder in (released, today))

    old, new = both("comparison")
    same = ["run_id", "split", "status", "images", "map", "map50", "map_corrected", "rpc", "dataset_sha256"]
    pd.testing.assert_frame_equal(new[same], old[same])
    assert not (
        (new.map_low > old.map_low + 1e-9) | (new.map_high < old.map_high - 1e-9)
    ).any()  # wider than version 1's
    for name in ("splits", "leakage", "per_class", "subgroups", "errors", "confusion", "pairwise"):
        old, new = both(name)
        kept = [column for column in old.columns.difference(["map_low", "map_high"]) if "time_ratio" not in column]
        pd.testing.assert_frame_equal(new[kept], old[kept], obj=name)


def test_stored_results_merge_with_new_ones(released, today, tmp_path):
    result = detbench("merge", released, today, "-d", tmp_path)
    assert result.returncode == 0, result.stderr
    timed = pd.read_parquet(tmp_path / "results" / "comparison.parquet").dropna(subset="total_ms")
    assert timed.hardware.value_counts().tolist() == [2, 2]
    assert set(pd.read_parquet(released / "results" / "comparison.parquet").total_ms.dropna()) < set(timed.total_ms)


def test_the_json_of_check_keeps_its_keys(released, today):
    new, old = (f"squares/blunt/{'uniform' if released == V1 else 'native'}/onnx_fp{bits}/local" for bits in (16, 32))
    for file, words, rows in (
        ("check.json", [], "runs"),
        ("check_candidate.json", ["--candidate", new, "--against", old], "comparisons"),
    ):
        before, now = json.loads((V2 / file).read_text()), json.loads(detbench("check", today, *words, "--json").stdout)
        assert before.keys() <= now.keys() and before[rows][0].keys() <= now[rows][0].keys()


def test_the_json_of_audit_and_score_keeps_its_keys_and_figures(tmp_path):
    write_inputs(tmp_path)
    audit = json.loads(detbench("audit", "squares", "--json", cwd=tmp_path).stdout)
    released = json.loads((V1 / "audit.json").read_text())
    assert holds_all([audit, audit["faults"]], [released, released.pop("faults")])
    printed = detbench("score", "squares/labels.json", "ready.json", "--json", cwd=tmp_path).stdout
    (model,), (released,) = (json.loads(text)["models"] for text in (printed, (V1 / "score.json").read_text()))
    figures = {key: value for key, value in released.items() if not isinstance(value, list)}
    assert model["map_low"] <= figures.pop("map_low") and model["map_high"] >= figures.pop("map_high")
    assert released.keys() <= model.keys() and {key: model[key] for key in figures} == pytest.approx(figures)
