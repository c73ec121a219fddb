"""Schemas and documentation follow from the row classes, and stored tables come back as they were."""

import re
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import result_docs
from detbench.base.errors import UserError
from detbench.report.text.markdown import write_markdown
from detbench.results import reading
from detbench.results.arrow import SCHEMAS
from detbench.results.migrations.tables import TABLES_OF_VERSION_1
from detbench.results.store import ResultTables
from detbench.results.tables import TABLES
from frozen import RELEASED_INTERFACE, V1


def test_released_columns_keep_their_order_and_types():
    released = [line for line in RELEASED_INTERFACE if line.startswith("column ")]
    offered = [f"column {name}.{field.name} {field.type}" for name, schema in SCHEMAS.items() for field in schema]
    assert [line for line in offered if line in released] == released
    assert set(TABLES_OF_VERSION_1) == {path.stem for path in (V1 / "results").glob("*.parquet")}


def test_the_column_reference_is_up_to_date():
    assert result_docs.PAGE.read_text("utf-8") == result_docs.updated_page(), "run `python tests/result_docs.py`"


def test_every_column_of_the_comparison_has_a_meaning():
    assert [names for names, meaning in result_docs.column_groups(TABLES["comparison"].row) if not meaning] == []


def test_version_1_is_written_again_as_it_was(tmp_path):
    results = ResultTables.load(V1 / "results")
    results.save(tmp_path)
    for name in TABLES_OF_VERSION_1:
        old, new = (pq.read_table(folder / f"{name}.parquet") for folder in (V1 / "results", tmp_path))
        assert new.select(old.column_names).equals(old), name
    write_markdown(tmp_path, results)
    texts = ((at / "comparison.md").read_text() for at in (V1 / "results", tmp_path))
    weakest_subgroup = r"\| [a-z][^|]*, \d+\.\d (?=\|)"  # which version 1 did not show
    old, new = (re.findall(r"\d+\.\d+", re.sub(weakest_subgroup, "", text)) for text in texts)
    assert new == old != []
    assert ResultTables.load(tmp_path) == results and results.runs[1].timed_at is None


def test_only_a_table_that_came_later_may_be_missing(tmp_path, monkeypatch):
    folder = shutil.copytree(V1 / "results", tmp_path / "results")
    (folder / "pictures.parquet").unlink()
    with pytest.raises(UserError, match=r"pictures\.parquet"):
        ResultTables.load(folder)
    monkeypatch.setattr(reading, "TABLES_OF_VERSION_1", TABLES_OF_VERSION_1[:-1])
    assert ResultTables.load(folder).pictures == []


def test_an_unknown_column_is_passed_over_and_a_wrong_value_names_its_file(tmp_path):
    path = shutil.copytree(V1 / "results", tmp_path / "results") / "errors.parquet"
    table = pq.read_table(path)
    pq.write_table(table.append_column("later", table["type"]), path)
    assert ResultTables.load(path.parent).errors == ResultTables.load(V1 / "results").errors
    pq.write_table(table.drop_columns("count").append_column("count", pa.array(["many"] * len(table))), path)
    with pytest.raises(UserError, match=r"errors\.parquet is not as detbench wrote it.*count"):
        ResultTables.load(path.parent)


def test_what_the_planner_imports_stays_light():
    modules = "detbench.results.files, detbench.results.manifest, detbench.scoring.steps"
    code = f"import sys, {modules}; print(*{{'numpy', 'pyarrow', 'pandas'}} & sys.modules.keys(), end='')"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""
