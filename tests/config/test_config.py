import pytest

from detbench.base.errors import UserError
from detbench.config.builtin import PRESETS
from detbench.config.load import load_config
from generated import ROOT, generated_files

CLEAN = """\
benchmark: {models: [mine], formats: [onnx_fp32]}
datasets:
  line: {format: yolo, path: data/line, split: {train: 0.8, val: 0.2}, group_by: [clip]}
models:
  mine: {family: yolov8, weights: best.onnx}
protocol: {conf_map: 0.001}
"""


def load(tmp_path, text):
    (tmp_path / "bench.yaml").write_bytes(text.encode())
    return load_config([tmp_path / "bench.yaml"])


def test_a_config_starts_from_the_defaults_with_paths_beside_it(tmp_path):
    config = load(tmp_path, CLEAN)
    assert config.datasets["line"].path == str(tmp_path / "data" / "line")
    assert (config.protocol.image_size, config.benchmark.corruptions, list(config.models)) == (640, [], ["mine"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("benchmark", "\ufeff---\n# mine\nhardware:\nbenchmark"),
        ("[mine]", "Mine"),
        ("[onnx_fp32]", "[ONNX_FP32, onnx_fp32]"),
        ("yolov8", "YOLOv8"),
        ("data/line", ".\\data\\line\\"),
        ("train: 0.8, val: 0.2", "train: 80%, valid: 20%"),
        ("[clip]", "{column: clip}"),
        ("0.001", "1e-3"),
    ],
)
def test_the_same_config_however_it_is_typed(tmp_path, old, new):
    assert load(tmp_path, CLEAN.replace(old, new)).model_dump() == load(tmp_path, CLEAN).model_dump()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("conf_map", "iteratons", "protocol: unknown key `iteratons`. Did you mean `iterations`"),
        ("weights", "weight", "models.mine: unknown key `weight`. Did you mean `weights`"),
        ("[mine]", "[yolov8nn]", "Did you mean `yolov8n`"),
        ("onnx_fp32", "onnx_fp23", "Did you mean `onnx_fp32`"),
        ("family: yolov8, ", "input: {resize: squash}, ", "input.resize: `squash` is not known"),
        ("family: yolov8, ", "input: {mean: 0.485, std: 0.229}, ", "Multiply them by 255"),
        ("family: yolov8, ", "decode: {columns: [box, class]}, ", "must name `box` and `score`"),
        ("0.8", "0.5", "add up to 1"),
        ("0.001", "7", "protocol.conf_map.*not `7`"),
        ("[clip]", "'(a'", "not a regular expression"),
        ("best.onnx", "https://host/best.onnx?key=1", "line 5.*URL in quotes"),
        ("best.onnx", "${WEIGHTS}", "line 5.*in quotes"),
        ("family: yolov8, weights: best.onnx", "predictions: 'https://host/a.json'", "must be a file, not a URL"),
        ("  mine", "\tmine", "line 5.*spaces"),
        ("protocol", "models", "line 6: `models` is given twice"),
        ("0.001", "[" * 60 + "]" * 60, "50 levels"),
        ("0.001", "&a [*a]", "values"),
        ("0.001", "!!python/name:os.getcwd ''", "line 6"),
    ],
)
def test_a_mistake_names_the_file_and_the_fix(tmp_path, old, new, message):
    with pytest.raises(UserError, match=rf"bench\.yaml.*{message}"):
        load(tmp_path, CLEAN.replace(old, new))


def test_own_weights_under_a_catalogue_name_drop_its_record(tmp_path):
    model = load(tmp_path, CLEAN.replace("mine", "yolov8n").replace("family: yolov8, ", "")).models["yolov8n"]
    assert (model.family, model.published_map, model.trained_on) == ("yolov8", None, None)


@pytest.mark.parametrize("name", ["demo", "coco-quick", "coco"])
def test_presets_load(name):
    assert len(load_config([PRESETS[name]]).models) >= 2


@pytest.mark.parametrize("name", generated_files())
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text() == generated_files()[name], "run tests/generated.py"


def test_a_models_class_names_stay_as_they_are_written(tmp_path):
    (file := tmp_path / "bench.yaml").write_text(
        "datasets: {d: {path: d, classes: {no: 010}}}\nmodels: {m: {weights: m.onnx, class_names: [on, 010, 1.10]}}\n"
    )
    config = load_config([file])
    assert (config.models["m"].class_names, config.datasets["d"].classes) == (["on", "010", "1.10"], {"no": "010"})
