"""A dataset's groups, from its `group_by` keys, its exact copies, its near-duplicates and its scenes."""

import numpy as np
from numpy.typing import NDArray

from detbench.data.auditing.duplicates import Duplicates, find_duplicates
from detbench.data.images import thumbnails
from detbench.data.images.image_table import ImageIndex
from detbench.data.splitting.groups import join, name_groups
from detbench.data.splitting.split_memory import Placed
from detbench.data.steps import Scenes

Mask = NDArray[np.bool_]


class Grouping:
    """`keys` holds each key's value for every image. `splits` only tell each duplicate's partner in another."""

    def __init__(
        self,
        index: ImageIndex,
        keys: list[list[str]],
        splits: list[str],
        similarity: float,
        scenes: Scenes | None = None,
    ) -> None:
        self._images, self._thumbnails = index.rows, index.thumbnails
        # Not a key, whose values are remembered: scenes are numbered anew as the dataset grows.
        self._scenes = np.array(scenes.names) if scenes else np.arange(len(index.rows))
        self._keys, self._splits, self._similarity = keys, np.array(splits), similarity
        self._files = np.array([image.file for image in index.rows], object)
        self.duplicates = self._search(np.arange(len(index.rows)))

    def _search(self, among: NDArray[np.intp]) -> Duplicates:
        by_name = np.argsort(self._files[among])  # the search's cuts must not depend on the order of the files
        stacked = thumbnails.stack([self._thumbnails[index] for index in among[by_name]])
        found = find_duplicates(thumbnails.describe(stacked), self._splits[among[by_name]], self._similarity)
        return found.reordered(by_name)

    def _clusters(self, in_use: Mask) -> NDArray[np.intp]:
        """An image that is left out may have been the only link between two others."""
        cluster = self.duplicates.cluster.copy()
        if len(linked := np.flatnonzero(in_use & np.isin(cluster, cluster[~in_use]))):
            cluster[linked] = len(cluster) + self._search(linked).cluster
        return cluster

    def _key_values(self, chosen: Mask) -> list[list[str]]:
        return [np.array(values, object)[chosen].tolist() for values in self._keys]

    def by_keys_alone(self, chosen: Mask) -> NDArray[np.intp]:
        return join(int(chosen.sum()), self._key_values(chosen))

    def groups(self, in_use: Mask | None = None) -> list[str]:
        """Each image's group. One that is not in use joins none, and is named after its file."""
        in_use = np.ones(len(self._images), bool) if in_use is None else in_use
        keys, names = self._key_values(in_use), self._files.copy()
        copies = [self._images[index].sha256 for index in np.flatnonzero(in_use)]
        numbers = join(
            len(copies), [*keys, self._clusters(in_use)[in_use].tolist(), copies, self._scenes[in_use].tolist()]
        )
        names[in_use] = name_groups(numbers, keys[0] if keys else names[in_use].tolist())
        return names.tolist()

    def placed(self) -> list[Placed]:
        """The images, in no split yet."""
        return [
            Placed(image.file, image.sha256, tuple(values[index] for values in self._keys), "")
            for index, image in enumerate(self._images)
        ]
