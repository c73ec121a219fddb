"""Step: train a model on a dataset's training split, or on all its folds but one."""

import importlib
import shutil
from pathlib import Path

from detbench.base.errors import UserError
from detbench.data.dataset import Dataset
from detbench.models.card import Card
from detbench.models.steps import CHECKPOINTS, Trained, TrainSettings
from detbench.models.training.task import TrainingTask


def run(output: Path, settings: TrainSettings, *, dataset: Path, base: Path | None = None) -> Trained:
    data = Dataset.load(dataset)
    train, val = data.training(settings.fold), data.validation()
    if not train.truth.counted.any():
        raise UserError("the dataset has no training split with boxes. Set `split` for it.")
    card = Card.load(base) if base else None
    if card:
        card.check_source()
    task = TrainingTask(
        settings,
        train,
        val if val.truth.counted.any() else None,
        Path(card.spec.weights_path) if card else None,
        (output / settings.trainer.weights).absolute(),
        (CHECKPOINTS / output.name).absolute(),  # the name ends in the job's hash
    )
    task.checkpoints.mkdir(parents=True, exist_ok=True)
    importlib.import_module(settings.trainer.module).train(task)
    shutil.rmtree(task.checkpoints)
    return Trained(settings.trainer.weights, task.notes)
