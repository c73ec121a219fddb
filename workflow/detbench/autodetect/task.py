"""The dataset's `task` in the config that `detbench init` writes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from detbench.autodetect.dataset_entry import fault_lines
from detbench.autodetect.export import FirstLook, look_at
from detbench.base.errors import UserError
from detbench.data.labels.shapes import NoShapes
from detbench.data.labels.skeleton import SigmasNeeded
from detbench.geometry.tasks import SHAPE_NAMES, Task


class TaskLines(NamedTuple):
    """`warnings` are the labels' faults under the task that is set. `why_only_boxes` is why another could not be."""

    lines: list[str]
    warnings: list[str]
    why_only_boxes: list[str] = []


def task_lines(export: FirstLook, of_models: Sequence[Sequence[Task]]) -> TaskLines:
    """Of the tasks that the labels have, the one that most models have. The labels are read for it to see."""
    for task, count in Counter(task for own in of_models for task in own).most_common():
        shapes = SHAPE_NAMES[task]
        try:
            shaped = look_at(str(export.path), export.encoding, task)
        except NoShapes:
            continue
        except UserError as error:
            needed = ["# keypoint_sigmas: 0.05  # one for all, or a list"] if isinstance(error, SigmasNeeded) else []
            warning = f"Only boxes will be judged, and not {shapes}, since {error}"
            return TaskLines(
                [f"# task: {task}  # judges {shapes}, once they can be read", *needed], fault_lines(export), [warning]
            )
        skipped = ", and skips a model that has none" if count < len(of_models) else ""
        return TaskLines(
            [f"task: {task}  # judges {shapes}{skipped}; `detect` judges boxes alone"], fault_lines(shaped)
        )
    return TaskLines([], fault_lines(export))
