import onnx
import pytest

import squares
from detbench.autodetect.export import look_at
from detbench.autodetect.model_entry import model_entry
from detbench.autodetect.preprocessing import runner


@pytest.mark.parametrize(("gain", "scale", "is_searched"), [(1, "0-1", False), (1 / 255, "0-255", True)])
def test_a_declared_recipe_is_kept_at_once_unless_it_finds_nothing(tmp_path, monkeypatch, gain, scale, is_searched):
    squares.write_coco(tmp_path / "data", clips=30)
    squares.write_detector(path := tmp_path / "best.onnx", gain=gain)
    model = onnx.load(path)
    if is_searched:  # as when someone has put the scaling into the graph
        blue = next(own for own in model.graph.initializer if own.name == "blue")
        blue.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(blue) / 255, "blue"))
    model.metadata_props.add(key="task", value="detect")
    onnx.save(model, path)
    runs, run_once = [], runner.run_once
    monkeypatch.setattr(runner, "run_once", lambda *given: runs.append(1) or run_once(*given))

    entry = model_entry(str(path), look_at(str(tmp_path / "data")).trial_images(), tmp_path)

    assert f"scale: {scale}" in entry.summary and entry.was_searched == is_searched == (len(runs) > 11)
