"""`detbench val`: the config that `init` would write, planned as `run` would plan it, and run in this process."""

import contextlib
import os
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from msgspec.structs import replace

from detbench.autodetect.config_file import Proposal, config_text, propose, require_extras_to_try
from detbench.autodetect.dataset_entry import dataset_entry, quoted
from detbench.autodetect.export import NoLabels, located
from detbench.autodetect.model_entry import model_entry, named
from detbench.base import progress
from detbench.base.errors import Skip, UserError, examples
from detbench.base.processes.cpus import available_cpus
from detbench.base.urls import hide_secrets
from detbench.config.load import load_config
from detbench.config.schema import Config
from detbench.data.auditing.faults import describe_faults
from detbench.data.dataset import Dataset
from detbench.data.images.check_images import inspecting_once
from detbench.data.images.frames import VIDEO_SUFFIXES
from detbench.data.images.image_table import listed_images
from detbench.data.images.video import Video
from detbench.data.readers.layout import IMAGE_SUFFIXES
from detbench.data.sources.fetch import fetch
from detbench.data.sources.locations import data_dir, needs_fetching
from detbench.engine.jobs import Job
from detbench.engine.steps import SKIPPED
from detbench.geometry.tasks import Task
from detbench.measure.single_pass import VideoFrames, time_and_predict
from detbench.measure.steps import PREDICT, TIME
from detbench.measure.time import FILES, time_frames
from detbench.models.card import Card
from detbench.plan.extras import check_extras
from detbench.plan.planning import Launch, Planner
from detbench.results.validation import Validation, with_accuracy, with_timing
from detbench.scoring.diagnosis.warnings import boxes_only
from detbench.scoring.steps import SCORE
from detbench.step import STEPS, read_settings, run_step
from detbench.storage.documents import UTF_8

# Their work is shared, or is not asked for.
RUN_APART = (PREDICT.rule, TIME.rule, SCORE.rule, "export_split", "leakage_gap", "baseline")
CONFIG = Path("val.yaml")
PATH_VARIABLES = ("DETBENCH_DATA", "GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE")
NAMES_A_KEY = re.compile(r"`(decode|input|class_names|keypoint_sigmas|precision|family|pixel_range)\b")


class Request(NamedTuple):
    """The command's arguments."""

    model: str
    dataset: str
    split: str | None = None
    task: Task | None = None
    image_size: int | None = None
    hardware: str | None = None
    encoding: str = UTF_8


class _Input(NamedTuple):
    name: str
    proposal: Proposal
    is_labelled: bool = True
    video: Video | None = None


def _unlabelled(request: Request, path: Path) -> _Input:
    """A video's first frame, or a lone image, becomes a folder of images for the planner."""
    video, folder = Video(path) if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES else None, Path("images")
    if path.is_file():
        folder.mkdir()
        if video:
            cv2.imwrite(str(folder / "frame.png"), video.read())
        else:
            (folder / path.name).symlink_to(path)
    if request.split:
        raise UserError(f"{path} has no labels, and so no split to score. Remove --split, or give a labelled export.")
    ((name, file),) = named([request.model]).items()
    models = {name: model_entry(file, None, Path.cwd(), request.image_size)}
    lines = [f"path: {quoted(folder if path.is_file() else path)}"]
    name = video.description if video else path.name
    return _Input(name, Proposal(config_text("images", lines, models), models), False, video)


def _read(request: Request) -> _Input:
    place = request.dataset
    path = fetch(place, None, data_dir()) if needs_fetching(place) else Path(place)
    if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        return _unlabelled(request, path)
    try:
        dataset = dataset_entry(place, Path.cwd(), True, request.encoding)
    except NoLabels:
        return _unlabelled(request, path)
    return _Input(dataset.name, propose(dataset, [request.model], Path.cwd(), request.image_size))


def _config(request: Request, given: _Input) -> Config:
    CONFIG.write_text(given.proposal.text, "utf-8")
    ((name, proposed),), (model,) = load_config([CONFIG]).datasets.items(), given.proposal.models.values()
    task = request.task or (proposed.task if given.is_labelled else next(iter(model.tasks), "detect"))
    dataset: dict[str, Any] = {"task": task}
    if request.split or proposed.folds:
        dataset |= {"split": None, "score_split": request.split}
    benchmark = {"baselines": [], "head_to_head": False, "image_sizes": request.image_size}
    benchmark["hardware"] = request.hardware or ("cuda" if model.device == "cuda" else "local")
    config = load_config([CONFIG], {"datasets": {name: dataset}, "benchmark": benchmark})
    if not given.is_labelled:  # a config may not ask for this, as nothing would be scored
        only_timed = {"format": "images", "limit": config.protocol.iterations}
        config.datasets[name] = config.datasets[name].model_copy(update=only_timed)
    return config


def _paths(job: Job) -> dict[str, list[Path]]:
    return {name: list(map(Path, paths)) for name, paths in job.inputs.items()}


def _settings(job: Job) -> Any:
    """With the threads that its rule would get."""
    os.environ["OMP_NUM_THREADS"] = str(job.allocation.threads)
    return read_settings(STEPS[job.rule], job.settings)


def _prepared(config: Config) -> Planner:
    """Runs the jobs that read the dataset and make the artifact."""
    check_extras(config, conda=False)
    planner = Planner(config, Launch(available_cpus(), is_kept=False), [])
    while due := {
        folder: job
        for folder, job in planner.plan.jobs.items()
        if job.rule not in RUN_APART and not os.path.exists(folder)
    }:
        for folder, job in due.items():
            run_step(STEPS[job.rule], Path(folder), _settings(job), _paths(job), job.reads)
            if (mark := Path(folder, SKIPPED)).exists():
                raise Skip(mark.read_text("utf-8"))
        planner.extend()
    return planner


def _notes(given: _Input, config: Config, data: Dataset) -> list[str]:
    """What was found out for the user, which in a config they would have read."""
    (spec,), (model,), (entry,) = config.datasets.values(), config.models.values(), given.proposal.models.values()
    notes = [f"Preprocessing: {entry.summary}.", *given.proposal.notes]
    if spec.classes:
        notes.append(f"Classes matched: {examples([f'{old} as {new}' for old, new in spec.classes.items()], 10)}.")
    if spec.score_classes:
        notes.append(f"Only the classes that the model has are scored: {examples(spec.score_classes, 10)}.")
    if spec.ignore_classes:
        notes.append(f"No detection counts that lies on these classes: {examples(spec.ignore_classes, 10)}.")
    if model.class_names and given.is_labelled:
        notes.append(f"The file names no classes. They are taken to be {examples(model.class_names, 10)}.")
    if spec.pixel_range:
        notes.append(
            "Images deeper than 8 bits were read with black at {:g} and white at {:g}.".format(*spec.pixel_range)
        )
    faults = describe_faults(data.info.audit.faults, data.info.audit.fault_files) if given.is_labelled else []
    return notes + [f"Label fault: {fault}." for fault in faults]


def _measure(request: Request) -> Validation:
    config = _config(request, given := _read(request))
    planner = _prepared(config)
    (run,), jobs = planner.manifest.runs, planner.plan.jobs
    if run.skipped or not run.score:
        raise Skip(run.skipped)
    timer, predictor, scorer = jobs[run.timings[0]], jobs[run.detections[0]], jobs[run.score]
    (artifact,), (dataset,), (listed,) = (_paths(timer)[name] for name in ("artifact", "dataset", "images"))
    data, sample, card = Dataset.load(dataset), listed_images(dataset, listed), Card.load(artifact)
    size = card.recipe.describe_size() if card.recipe else None
    found = Validation(run.key.model, given.name, len(sample), input_size=size, notes=_notes(given, config, data))
    if not given.is_labelled:
        timing = time_frames(_settings(timer), artifact, sample, VideoFrames(given.video) if given.video else FILES)
        images = len(timing.samples) if given.video else len(sample)
        return with_timing(replace(found, images=images, task=data.info.task, warnings=card.warnings), timing)
    predicting, detections = _settings(predictor), Path("detections")
    timing = time_and_predict(detections, _settings(timer), predicting, artifact, sample, data.scored().images)
    provenance, inputs = PREDICT.read(detections), {name: paths[0] for name, paths in _paths(scorer).items()}
    (scores := Path("scores")).mkdir()
    score = SCORE.run(scores, replace(_settings(scorer), with_subgroups=False), **inputs | {"detections": [detections]})
    unjudged = [] if request.task else [boxes_only(task, f"--task {task}") for task in provenance.unjudged]
    warnings = [*provenance.warnings, *unjudged, *given.proposal.warnings]
    found = replace(found, warnings=warnings, notes=[*found.notes, *provenance.notes])
    return with_timing(with_accuracy(found, data, score), timing)


def validate(request: Request) -> Validation:
    """It changes the working folder and the environment while it runs, so it is for a process of its own."""
    request = request._replace(model=located(request.model), dataset=located(request.dataset))
    require_extras_to_try([request.model])
    os.environ.update(
        {name: os.path.abspath(os.path.expanduser(path)) for name in PATH_VARIABLES if (path := os.environ.get(name))}
    )
    with tempfile.TemporaryDirectory(prefix="detbench-val-") as scratch, contextlib.chdir(scratch):
        try:
            with progress.libraries_silenced("val"), inspecting_once():
                return _measure(request)
        except UserError as error:
            if NAMES_A_KEY.search(str(error)):
                raise UserError(f"{error} Such keys go in a config, which `detbench init` writes.") from None
            raise
        except Skip as reason:
            raise UserError(f"{hide_secrets(request.model)} was not measured: {reason}.") from None
