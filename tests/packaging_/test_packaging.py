import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from project import ROOT, SNAKEMAKE


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_detbench_runs_from_any_folder(project, tmp_path, monkeypatch, source):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    copy, environment = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "work", "results", "node_modules", "__pycache__"))
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", copy)
        (requirement,) = (copy / "dist").iterdir()
    else:
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
            run("git", *words, cwd=copy)
        requirement = f"git+file://{copy}"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    # The dependencies are borrowed from this environment, as installing them again takes minutes.
    packages = sysconfig.get_path("purelib", "venv", {"base": str(environment)})
    Path(packages, "borrowed.pth").write_text(site.getsitepackages()[0])
    python = environment / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", requirement)
    shutil.rmtree(copy)

    assert run(python, "-c", "import detbench; print(detbench.__file__)", cwd=tmp_path).startswith(packages)
    assert all(Path(packages, "detbench", name).is_file() for name in ("py.typed", "bundled/envs/core.yaml"))
    project.run(command=[environment / "bin" / "detbench", "run", project.save()], cwd=project.folder)
    assert project.row("sharp")["status"] == "ok"
    assert "train" in run(environment / "bin" / "detbench", "run", "-n", "-d", tmp_path / "demo", cwd=tmp_path)


@pytest.mark.slow
def test_snakemake_lint_passes(tmp_path):
    result = subprocess.run([*SNAKEMAKE, "--lint", "-d", tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_dockerfile_passes_hadolint():
    assert run(Path(sys.executable).with_name("hadolint"), ROOT / "Dockerfile") == ""
