"""The job that trains a model, and where it goes."""

import math
import os

from msgspec.structs import replace

from detbench.config.schema import Config, Hardware, Model, Protocol, Training
from detbench.config.training import TINY_KEYS, trained_family, trainer_of
from detbench.measure.machine import unmet_gpu_need
from detbench.models.families import TINY_FAMILY
from detbench.models.steps import TRAIN, TrainSettings
from detbench.plan.jobs import ANYWHERE, Content, Jobs
from detbench.plan.prepared import PreparedDataset
from detbench.plan.variants import placement_on
from detbench.runtimes import source_formats

LARGEST_DEFAULT_TINY_SIZE = 256
MOST_THREADS = 8
# Only to ask a scheduler for enough time.
USUAL_EPOCHS, USUAL_BATCH = 100, 8


def _is_tiny(model: Model, training: Training) -> bool:
    return not training.command and trained_family(model) == TINY_FAMILY


def training_hardware(config: Config, model: Model) -> Hardware:
    """The entry that `train` names, else one of the benchmark's with a GPU or a partition, else this machine."""
    if not model.train or _is_tiny(model, model.train):
        return Hardware()
    if model.train.hardware:
        return config.hardware[model.train.hardware]
    entries = [config.hardware[name] for name in config.benchmark.hardware]
    if partitions := [entry for entry in entries if entry.slurm_partition]:
        return max(partitions, key=lambda entry: entry.device == "cuda")
    wants_gpu = any(entry.device == "cuda" for entry in entries)
    return Hardware(device="cuda" if wants_gpu or not unmet_gpu_need(source_formats()[0].backend) else "cpu")


def _own_files(model: Model, training: Training) -> list[str]:
    """An architecture's file, and those that a command names, as in `train.py` or `--config=own.yaml`."""
    words = [*(word.rpartition("=")[2] for word in training.command), model.architecture or ""]
    return list(filter(os.path.isfile, (os.path.join(training.folder or "/", word) for word in words)))


def plan_training(
    jobs: Jobs,
    name: str,
    model: Model,
    base: Content | None,
    data: PreparedDataset,
    protocol: Protocol,
    hardware: Hardware,
    cores: int,
) -> str:
    training, trainer = model.train, trainer_of(model)
    assert training and trainer
    size = model.image_size or (protocol.image_size if "image_size" in protocol.model_fields_set else None)
    settings = TrainSettings(trainer, protocol.seed, data.fold)
    if _is_tiny(model, training):
        size = model.image_size or min(protocol.image_size // 8 * 8, LARGEST_DEFAULT_TINY_SIZE)
        settings = replace(settings, image_size=size, options=training.model_dump(include=TINY_KEYS))
        dataset, placement, steps = data.training_split, ANYWHERE, training.steps
    else:
        own = {"command": training.command, "folder": training.folder or os.getcwd()}
        library = {"architecture": model.architecture, "image_size": size, "epochs": training.epochs}
        settings = replace(settings, **own if training.command else library, options=training.options)
        dataset = data.training_and_validation
        placement = placement_on(hardware, min(cores, hardware.threads or MOST_THREADS))
        steps = math.ceil(data.size * (training.epochs or USUAL_EPOCHS) / USUAL_BATCH)
    return jobs.add(
        TRAIN,
        f"{name} on {data.name}" + (f" without fold {data.fold}" if data.fold else ""),
        replace(settings, device=hardware.device),
        {"dataset": dataset, "base": base},
        # Another machine would train much the same model, so it is not trained again.
        hashed_as=replace(settings, folder="", architecture=os.path.basename(settings.architecture or "")),
        depends_on=jobs.hashes.of_all(_own_files(model, training)),
        modules=(trainer.module,),
        placement=placement,
        size=steps,
    )
