import nbformat
import pytest
from nbclient import NotebookClient

from project import ROOT


@pytest.mark.slow
def test_the_example_runs_in_a_real_kernel_and_shows_tables(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "example.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    of_val, of_score, _ = (output.data["text/html"] for output in outputs if "text/html" in output.get("data", ()))
    assert "the val split&#x27;s 80 images" in of_val and "<td>bright</td>" in of_val
    assert "<td>high threshold</td>" in of_score and "<td>clear</td>" in of_score
