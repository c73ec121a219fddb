"""Which subgroups each of a run's objects counts in, by the rule of the subgroups' own mAP."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from detbench.results.rows import GalleryRow, ScoredImageRow
from detbench.results.wording import subgroup_name
from detbench.scoring.errors.objects import HIT, Objects
from detbench.scoring.statistics.subgroups import Mask, of_each_size


class Membership:
    """`files` begin with the gallery's. Results that tell the subgroups of those alone are not `is_complete`."""

    def __init__(self, gallery: list[GalleryRow], scored: list[ScoredImageRow]) -> None:
        self.files = list(dict.fromkeys([*(row.file for row in gallery), *(row.file for row in scored)]))
        self.is_complete = bool(scored) and scored[0].label_subgroups is not None
        places = {file: place for place, file in enumerate(self.files)}
        self._images: dict[str, Mask] = defaultdict(lambda: np.zeros(len(self.files), bool))
        labels: dict[str, list[int]] = defaultdict(list)
        for row in scored:
            for own in row.subgroups:
                self._images[subgroup_name(own.attribute, own.value)][places[row.file]] = True
            for own in row.label_subgroups or ():
                labels[subgroup_name(own.attribute, own.value)] += own.label_ids
        for label in (label for row in gallery for label in row.labels):
            for key in label.subgroups:
                labels[key].append(label.label_id)
        sizes = [subgroup_name(*key) for key in of_each_size(np.empty(0))]
        self._label_rows = {key: np.array(labels[key], np.intp) - 1 for key in dict.fromkeys([*sizes, *labels])}

    @property
    def of_labels(self) -> list[str]:
        """The subgroups that divide an image's labels."""
        return list(self._label_rows)

    def by_label(self, objects: Objects, area: NDArray) -> Iterator[tuple[str, Mask]]:
        """A detection that hits no label has a size of its own, and counts both with and without occlusion."""
        has_label = (objects.outcome == HIT) | np.isnan(objects.score)
        by_size = {subgroup_name(*key): own for key, own in of_each_size(area).items()}
        for key, rows in self._label_rows.items():
            yield key, np.where(has_label, np.isin(objects.truth, rows, kind="table"), by_size.get(key, True))

    def by_image(self, objects: Objects) -> Iterator[tuple[str, Mask]]:
        return ((key, own[objects.image]) for key, own in self._images.items())
