"""Programs, configs and stored results of format version 1 keep working."""

import importlib
import inspect
import json
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

from browser import view, whole_report
from detbench.report.page import write_report
from detbench.report.store import Results
from frozen import V1, interface, write_inputs
from project import detbench

pytestmark = pytest.mark.slow
RELEASED = (V1 / "interface.txt").read_text().splitlines()
TABLES = sorted(path.stem for path in (V1 / "results").glob("*.parquet"))


def holds_all(rows, released):
    """Later versions may add columns."""
    return len(rows) == len(released) and all(
        old.items() <= new.items() for old, new in zip(released, rows, strict=True)
    )


def test_every_command_flag_key_name_and_column_is_still_offered():
    offered = set(interface())
    assert [line for line in RELEASED if not line.startswith("import ") and line not in offered] == []


@pytest.mark.parametrize("line", [line for line in RELEASED if line.startswith("import ")])
def test_documented_imports_take_the_same_arguments(line):
    _, module, name, *arguments = line.split()
    imported = getattr(importlib.import_module(module), name)
    if arguments:
        parameters = list(inspect.signature(imported).parameters.values())
        assert [parameter.name for parameter in parameters[: len(arguments)]] == arguments
        assert all(added.default is not added.empty for added in parameters[len(arguments) :])


def test_stored_results_open_whole(tmp_path):
    results = Results.load(V1 / "results")
    for name in TABLES:
        assert holds_all(
            results.arrow(name).to_pylist(), pq.read_table(V1 / "results" / f"{name}.parquet").to_pylist()
        ), name
    write_report(shutil.copytree(V1 / "results", tmp_path / "results"))
    with whole_report(tmp_path / "results") as page:
        assert "ready/made" in view(page, "table").inner_text() and "A minus B" in view(page, "compare").inner_text()
        assert view(page, "worst").locator(".box").count() > 0


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    folder = tmp_path_factory.mktemp("today")
    result = detbench("run", write_inputs(folder), "-d", folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_a_version_1_config_keeps_its_run_ids_split_and_accuracy(today):
    def both(name):
        return (pd.read_parquet(folder / "results" / f"{name}.parquet") for folder in (V1, today))

    old, new = both("comparison")
    same = ["run_id", "split", "status", "images", "map", "map50", "map_corrected", "rpc", "dataset_sha256"]
    pd.testing.assert_frame_equal(new[same], old[same])
    assert not ((new.map_low > old.map_low) | (new.map_high < old.map_high)).any()  # wider on few groups
    for name in ("splits", "leakage", "per_class", "subgroups", "errors", "confusion", "pairwise"):
        old, new = both(name)
        kept = old.columns.difference(["map_low", "map_high"])
        pd.testing.assert_frame_equal(new[kept], old[kept], obj=name)


def test_stored_results_merge_with_new_ones(today, tmp_path):
    result = detbench("merge", V1, today, "-d", tmp_path)
    assert result.returncode == 0, result.stderr
    timed = pd.read_parquet(tmp_path / "results" / "comparison.parquet").dropna(subset="total_ms")
    assert timed.hardware.value_counts().tolist() == [2, 2]
    assert set(pd.read_parquet(V1 / "results" / "comparison.parquet").total_ms.dropna()) < set(timed.total_ms)


def test_json_output_keeps_its_keys_and_figures(today):
    audit = json.loads(detbench("audit", "squares", "--json", cwd=today).stdout)
    released = json.loads((V1 / "audit.json").read_text())
    assert holds_all([audit, audit["faults"]], [released, released.pop("faults")])
    (model,) = json.loads(detbench("score", "squares/labels.json", "ready.json", "--json", cwd=today).stdout)["models"]
    (released,) = json.loads((V1 / "score.json").read_text())["models"]
    figures = {key: value for key, value in released.items() if not isinstance(value, list)}
    assert model["map_low"] <= figures.pop("map_low") and model["map_high"] >= figures.pop("map_high")
    assert released.keys() <= model.keys() and {key: model[key] for key in figures} == pytest.approx(figures)
