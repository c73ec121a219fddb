"""A run's folder: the names that detbench needs in `work/` and `results/`, and what it does to them before a run."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from detbench.base.errors import UserError
from detbench.config.schema import Config
from detbench.models.steps import CHECKPOINTS
from detbench.plan.image_lists import IMAGE_LISTS
from detbench.report.manifest import MANIFEST, TO_RETIME
from detbench.report.results import RESULT_FILES, results_folder, scene_table, split_link, split_table
from detbench.step import STEPS
from detbench.storage.files import remove_partials
from detbench.storage.ownership import OwnedFolder, read_marker, refuse_if_any

WORK, RESULTS = Path("work"), Path("results")
PLAN = WORK / "plan.json"
BENCHMARKS = WORK / "benchmarks"
HASHES = WORK / "file_hashes.json"
STAMPS = WORK / "current"
PENDING_STAMP = STAMPS / "pending"
LINKED_CODE = WORK / "code"
PREVIOUS_RESULTS = WORK / "previous_results"
NAMES_OF_VERSION_1 = (
    *(path.name for path in (PLAN, HASHES, STAMPS, LINKED_CODE, PREVIOUS_RESULTS)),
    *("run.lock", "logs", *STEPS),
)
WORK_NAMES = (
    *NAMES_OF_VERSION_1,
    "splits",
    *(path.name for path in (MANIFEST, TO_RETIME, BENCHMARKS, IMAGE_LISTS, CHECKPOINTS)),
)


def benchmark_of(folder: str) -> str:
    return f"{BENCHMARKS}/{folder.removeprefix('work/')}.tsv"


class _Plan(msgspec.Struct):
    key: str
    wanted: list[str]
    jobs: dict[str, msgspec.Raw]


def _is_json(path: Path, shape: type) -> bool:
    try:
        msgspec.json.decode(path.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError):
        return False
    return True


def _work_of_version_1(work: Path) -> Iterator[str]:
    """A run wrote its plan before any job's folder. A dry or refused run left only these two files."""
    if _is_json(work / PLAN.name, _Plan):
        yield from NAMES_OF_VERSION_1
    if _is_json(work / HASHES.name, dict[str, tuple[str, int, int, int, int]]):
        yield HASHES.name
    if (lock := work / "run.lock").is_file() and not lock.stat().st_size:
        yield lock.name


def split_tables_in_use(config: Config, results: Path) -> list[str]:
    """The tables in `results` that the config takes as `split` or `metadata`. They are inputs, and stay as they are."""
    paths = [dataset.split_file for dataset in config.datasets.values()]
    paths += [dataset.metadata for dataset in config.datasets.values()]
    paths += [model.trained_on for model in config.models.values()]
    read, in_use = {Path(path).resolve() for path in paths if path}, []
    for name, dataset in config.datasets.items():
        path = (results / split_table(name)).resolve()
        if dataset.split_file and Path(dataset.split_file).resolve() == path:
            in_use.append(split_table(name))
        elif dataset.split and path in read:
            raise UserError(f"the config reads {path}, which this run rewrites. Copy it elsewhere, and name the copy.")
    return in_use + results_folder(results).made(lambda name: (results / name).resolve() in read)


class RunFolder:
    def __init__(self, directory: Path, config: Config) -> None:
        self._directory = directory
        self._work = OwnedFolder(directory / WORK, _work_of_version_1)
        self._results = results_folder(directory / RESULTS)
        self._previous = results_folder(directory / PREVIOUS_RESULTS)
        self.inputs = split_tables_in_use(config, self._results.path)
        exported = [name for name, dataset in config.datasets.items() if dataset.split]
        with_scenes = [name for name, dataset in config.datasets.items() if dataset.finds_scenes]
        names = (*RESULT_FILES, *map(split_link, exported), *map(split_table, exported), *map(scene_table, with_scenes))
        self._result_names = [name for name in names if name not in self.inputs]

    def claim(self) -> None:
        """Stop, before any change, if someone else's files are in the way. Otherwise mark `work/`."""
        in_the_way = self._work.in_the_way(WORK_NAMES) or self._previous.in_the_way(self._outdated())
        refuse_if_any(in_the_way + self._results.in_the_way(self._result_names))
        self._work.claim(WORK_NAMES)

    def results_of_version_1(self) -> Path | None:
        for folder in (self._results, self._previous):
            if read_marker(folder.path) is None and {"comparison.parquet", "splits.parquet"} <= set(folder.made()):
                return folder.path
        return None

    def _outdated(self) -> list[str]:
        return [name for name in self._results.made() if name not in self.inputs]

    def remove_stamps(self) -> None:
        for stamp in (self._directory / STAMPS).glob("*"):
            if re.fullmatch(rf"[0-9a-f]{{16}}|{PENDING_STAMP.name}", stamp.name) and stamp.is_file():
                stamp.unlink()

    def set_results_aside(self) -> None:
        for name in self._result_names:
            remove_partials(self._results.path / name)
        if not (outdated := self._outdated()):
            return
        self._results.claim(outdated)
        if files := [name for name in outdated if not (self._results.path / name).is_symlink()]:
            older = self._previous.made()
            for name in older:
                (self._previous.path / name).unlink()
            self._previous.release(older)
            with self._previous.writing(files):
                for name in files:
                    (self._previous.path / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(self._results.path / name, self._previous.path / name)
        for name in outdated:
            (self._results.path / name).unlink(missing_ok=True)
        self._results.release(outdated)
