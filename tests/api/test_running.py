import os
import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import detbench
from project import detbench as command


def state():
    return os.getcwd(), dict(os.environ), signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)


@pytest.mark.slow
def test_run_serves_twice_in_one_process_and_leaves_it_as_it_was(project, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(project.folder)
    before = state()
    first = detbench.run(Path(project.save()), directory=tmp_path / "out", quiet=True)
    assert first.comparison["map"].tolist() == pytest.approx([1]) and capfd.readouterr() == ("", "")

    project.add_model("broken").write_bytes(b"not a model")
    project.config["models"]["sharp"]["weights"] = Path("model0.onnx")
    with pytest.raises(detbench.RunFailed, match=r"broken: .*model1\.onnx is not a valid ONNX file") as failure:
        detbench.run(project.config, directory=tmp_path / "out")
    assert failure.value.results.comparison.status.tolist() == ["ok", "failed"]
    assert failure.value.results.comparison.timed_at[0] == first.comparison.timed_at[0]
    assert "resolve model broken" in capfd.readouterr().err and len(first.comparison) == 1
    assert state() == before and not list(tmp_path.glob("out/work/*.yaml")) and not Path("work").exists()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"protocol": {"iteration": 1}}, "the config: protocol: unknown key `iteration`"),
        ({"models": {1, 2}}, "may hold only"),
        ("no_such.yaml", "neither a file nor a preset"),
    ],
)
def test_bad_input_raises_and_makes_no_folder(tmp_path, config, cause):
    with pytest.raises(detbench.UserError, match=cause):
        detbench.run(config, directory=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_commands_own_refusal_is_raised(project):
    project.config["protocol"]["iterations"] = 0
    with pytest.raises(detbench.UserError, match=r"^\S.*bench\.yaml: protocol\.iterations"):
        detbench.run(project.save(), directory=project.folder, quiet=True)


def test_the_import_loads_no_library_and_sets_no_variable():
    script = "import os, sys; old = dict(os.environ), set(sys.modules); import detbench; assert old[0] == os.environ; "
    script += (
        "print(*(name for name in set(sys.modules) - old[1] if name.split('.')[0] not in sys.stdlib_module_names))"
    )
    environment = {"PATH": os.environ["PATH"]}
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=environment).split() == ["detbench"]


@pytest.mark.parametrize("name", ["run", "load", "score", "audit"])
def test_each_function_shows_an_example(name):
    assert f"detbench.{name}(" in getattr(detbench, name).__doc__


def test_the_version():
    assert (
        command("--version").stdout
        == f"detbench {metadata.version('detbench')}\n"
        == f"detbench {detbench.__version__}\n"
    )
