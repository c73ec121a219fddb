"""Merges the finished jobs of a manifest into the result tables."""

import argparse
import json
import os
import shutil
from pathlib import Path

from detbench.base.exits import stopping_on_error
from detbench.data.dataset import Dataset
from detbench.data.splitting.export_split import TABLE
from detbench.data.splitting.split_memory import MEMORY, MEMORY_COPY, copy_memory
from detbench.data.steps import FIND_SCENES
from detbench.report.about import About
from detbench.report.best_runs import best_runs
from detbench.report.coco_files import write_coco_files
from detbench.report.dataset_rows import add_dataset
from detbench.report.gallery import add_gallery
from detbench.report.heats import add_heats
from detbench.report.judging.judge import judge
from detbench.report.label_errors import likely_label_errors
from detbench.report.manifest import TO_RETIME, Manifest, PlannedDataset
from detbench.report.outcomes import Jobs, shortfall
from detbench.report.pictures import add_pictures
from detbench.report.relations import relate
from detbench.report.results import results_folder, scene_table, split_link, split_table
from detbench.report.run_rows import add_run
from detbench.report.scene_sheets import scene_strips, write_scene_table
from detbench.report.store import Results
from detbench.storage.documents import decode_json, read_text
from detbench.storage.files import replacing

SCENES_SHOWN = 30


def _load(folder: str | None, jobs: Jobs) -> Dataset | None:
    return Dataset.load(Path(folder)) if folder and not shortfall(folder, jobs) else None


def _publish_splits(manifest: Manifest, folder: Path) -> None:
    for planned in manifest.datasets:
        if not planned.exported or shortfall(planned.exported, manifest.jobs):
            continue
        link, table = split_link(planned.name), split_table(planned.name)
        names = [name for name in (link, table) if name not in manifest.inputs_in_results]
        with results_folder(folder).writing(names):
            (folder / link).parent.mkdir(exist_ok=True)
            (folder / link).unlink(missing_ok=True)
            target = os.path.relpath(os.path.realpath(planned.exported), (folder / link).parent.resolve())
            (folder / link).symlink_to(target)
            if table in names:
                with replacing(folder / table) as partial:
                    shutil.copyfile(Path(planned.exported, TABLE), partial)
    copy_memory(MEMORY, MEMORY_COPY, overwrite=True)


def _publish_scenes(results: Results, planned: PlannedDataset, data: Dataset, manifest: Manifest, folder: Path) -> None:
    if not planned.scenes:
        return
    scenes, table = FIND_SCENES.read(planned.scenes), scene_table(planned.name)
    results.pictures += scene_strips(planned.name, data, scenes, SCENES_SHOWN)
    if table not in manifest.inputs_in_results:
        with results_folder(folder).writing([table]):
            write_scene_table(folder / table, data, scenes)


def _list_disturbed_timings(results: Results, manifest: Manifest) -> None:
    unsure = {key for key, rows in results.verdicts.items() if any(row.doubt == "disturbed" for row in rows)}
    with replacing(TO_RETIME) as partial:
        partial.write_text(json.dumps([job for run in manifest.runs if run.key in unsure for job in run.timings]))


def _about(manifest: Manifest) -> About:
    stated, trials = manifest.requirements, max((len(run.robustness) for run in manifest.runs), default=0)
    return About(
        protocol=manifest.protocol,
        config=manifest.config,
        command=manifest.command,
        budget_ms=stated.p95_ms,
        datasets={},
        started=manifest.started,
        requirements=stated,
        corruption_trials=trials,
        interrupted=manifest.interrupted,
    )


def compare(manifest: Manifest, folder: Path) -> None:
    """The manifest's folders are relative to the current one."""
    jobs, results = manifest.jobs, Results(_about(manifest))
    datasets = [(planned, _load(planned.prepared, jobs)) for planned in manifest.datasets]
    for planned, data in datasets:
        add_dataset(results, planned, data, jobs)
    for run in manifest.runs:
        add_run(results, run, jobs)
    add_heats(results, manifest)
    relate(results)
    judge(results, results.about)
    for planned, data in datasets:
        if data:
            scored = data.scored()
            _publish_scenes(results, planned, data, manifest, folder)
            write_coco_files(folder, planned.name, scored, [run for run in manifest.runs if run.key in results.objects])
            best = best_runs(results, planned.name, scored)
            results.label_errors += likely_label_errors(planned.name, scored, best)
            add_pictures(results, planned.name, data, _load(planned.edge_cases, jobs), best)
            add_gallery(results, planned.name, scored, best, 1e6 * manifest.pictures_mb / len(datasets))
    _publish_splits(manifest, folder)
    _list_disturbed_timings(results, manifest)
    results.save(folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m detbench.report.compare", description=__doc__)
    parser.add_argument("--manifest", type=Path, required=True, metavar="FILE")
    parser.add_argument("--results", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    with stopping_on_error():
        compare(decode_json(read_text(args.manifest), args.manifest, Manifest, "a manifest of runs"), args.results)


if __name__ == "__main__":
    main()
