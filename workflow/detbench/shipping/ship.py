"""Chooses the run to ship, and writes its folder whole or not at all."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from detbench.base.digests import file_sha256
from detbench.base.errors import UserError, examples
from detbench.results.reading import find_results
from detbench.results.rows import Run
from detbench.results.store import ResultTables, find_run
from detbench.runtimes import DEFAULT_FORMAT, Format
from detbench.runtimes.backend import PIPELINE_LIBRARIES
from detbench.shipping.measured import Measured, find_measured
from detbench.shipping.model_card import model_card, standing
from detbench.shipping.recipe import recipe_of
from detbench.shipping.script import write_script
from detbench.shipping.trial import try_script
from detbench.storage.files import remove_partials, replacing
from detbench.verdict.advice import advice_on
from detbench.verdict.judge import load_current


class NothingToShip(Exception):
    """No run is recommended, and none was named."""


@dataclass(frozen=True)
class Shipped:
    """`standing` and `trial` say how the run was judged, and how its script did."""

    run: Run
    standing: list[str]
    trial: str


def _recommended(results: ResultTables) -> Run:
    runs = [run for run in results.runs if run.recommended]
    if len(runs) > 1:
        ids = examples([run.key.id for run in runs], 10)
        raise UserError(f"each dataset and hardware entry has its own recommended run. Give one with --run: {ids}.")
    if not runs:
        verdicts = {advice.verdict: None for name in results.about.datasets for advice in advice_on(results, name)}
        raise NothingToShip(" ".join(["no run is recommended.", *verdicts, "To ship one anyway, name it with --run."]))
    return runs[0]


def _check_shippable(run: Run, results: ResultTables) -> None:
    if not run.key.format:
        raise UserError(f"{run.key.id} is a baseline or a predictions file, so there is no file to ship.")
    if run.map is None:
        raise UserError(f"{run.key.id} was not scored: {run.note}")
    if (backend := Format.parse(run.key.format).backend).is_served:
        raise UserError(f"{run.key.id} is on a server already, so there is no file to ship.")
    if not backend.standalone:
        own = (other for other in results.runs if other.key.model == run.key.model and other.map is not None)
        ids = [other.key.id for other in own if other.key.format and Format.parse(other.key.format).backend.standalone]
        fix = (
            f"Give another with --run: {examples(ids)}" if ids else f"Add {DEFAULT_FORMAT} to `formats`, and run again"
        )
        raise UserError(f"{run.key.id} ran in {backend.title}, which has no file that a script can run alone. {fix}.")


def _copy_artifact(measured: Measured, folder: Path) -> None:
    for path, sha256 in measured.files.items():
        if not path.is_file() or file_sha256(Path(shutil.copyfile(path, folder / path.name))) != sha256:
            raise UserError(f"{path} has changed since it was measured. Run the config again.")
    (folder / "SHA256SUMS").write_text("".join(f"{sha256}  {path.name}\n" for path, sha256 in measured.files.items()))


def _requirements(run: Run, measured: Measured) -> str:
    """The versions that were measured."""
    versions, backend = json.loads(run.versions or "{}"), measured.format.backend
    wanted = [name for name in (*PIPELINE_LIBRARIES, *backend.standalone_libraries) if versions.get(name)]
    pinned = [f"{backend.requirement(name, measured.device)}=={versions[name]}" for name in wanted]
    if any(file.lower().endswith(".avif") for file in measured.dataset.files):
        pinned.append("pillow>=11.3")
    return "".join(f"{line}\n" for line in [*pinned, *backend.standalone_extras])


def ship(path: Path | str, name: str | None, output: Path) -> Shipped:
    folder = find_results(path).absolute()
    if os.path.lexists(output) and (output.is_symlink() or not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output} is already there. Choose a new or empty folder with -o.")
    results = load_current(folder, leave_out=("timing_samples", "resamples", "part_resamples", "pictures", "splits"))
    run = _recommended(results) if name is None else find_run(results.runs, name)
    _check_shippable(run, results)
    measured = find_measured(folder.parent, run)
    thresholds = {row.class_name: row.threshold for row in results.thresholds[run.key]}
    recipe = recipe_of(run.key, measured, thresholds, measured.dataset.pixel_range, measured.dataset.info.task)
    remove_partials(output.absolute())
    with replacing(output.absolute()) as partial:
        write_script(partial, recipe, measured.card, measured.format.backend)
        (partial / "requirements.txt").write_text(_requirements(run, measured))
        _copy_artifact(measured, partial)
        trial = try_script(partial, measured)
        (partial / "MODEL_CARD.md").write_text(model_card(run, results, recipe, trial), "utf-8")
    return Shipped(run, standing(run, results), trial)
