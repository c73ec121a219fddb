"""Joins images into scenes, at a threshold that the dataset's own similarities give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detbench.base.progress import track
from detbench.data.auditing.duplicates import components
from detbench.scenes.search import Embeddings, nearest

NEIGHBOURS, PAIRS_SAMPLED = 8, 20_000
# Distances are shares of that between unrelated images: the upper quartile of all pairs, since many may be related.
UNRELATED_QUANTILE, SAME_SCENE, WORTH_CHECKING = 0.75, 1 / 6, 0.6
CHECKS_PER_SCENE = 2
# Scenes are clear if moving the threshold by this factor either way changes few of the links that make them.
NUDGE, MOST_IN_DOUBT = 1.5, 0.25


@dataclass(frozen=True)
class Grouped:
    """`scene` numbers each image's. `threshold` is the cosine similarity that joins two."""

    scene: NDArray[np.intp]
    threshold: float
    is_clear: bool


@dataclass(frozen=True)
class _Links:
    first: NDArray[np.int64]
    second: NDArray[np.int64]
    distance: NDArray[np.float32]

    def joined(self, count: int, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        return components(count, self.first[chosen], self.second[chosen])


def _unrelated_distance(embeddings: Embeddings) -> float:
    random, count = np.random.default_rng(0), len(embeddings)
    first = random.integers(count, size=PAIRS_SAMPLED)
    second = (first + random.integers(1, count, PAIRS_SAMPLED)) % count
    return float(np.quantile(1 - np.einsum("ij,ij->i", embeddings[first], embeddings[second]), UNRELATED_QUANTILE))


def _links(embeddings: Embeddings) -> _Links:
    """Neighbours among all images, among half of them, and so on: a long still would else link only to itself."""
    rows, parts = np.random.default_rng(0).permutation(len(embeddings)), []
    while len(rows) > 1:
        some = embeddings[rows]
        found = nearest(some, some, NEIGHBOURS + 1)
        query, place = np.nonzero(found.row >= 0)
        parts.append((rows[query], rows[found.row[query, place]], 1 - found.similarity[query, place]))
        rows = rows[: len(rows) // 2]
    return _Links(*map(np.concatenate, zip(*parts, strict=True)))


def _to_check(links: _Links, scene: NDArray[np.intp], farthest: float) -> list[tuple[int, int]]:
    """Each scene's closest links to others, one for each of those."""
    rows = np.flatnonzero((scene[links.first] != scene[links.second]) & (links.distance <= farthest))
    partners: dict[int, set[int]] = {}
    pairs = set()
    for row in rows[np.argsort(links.distance[rows], kind="stable")].tolist():
        first, second = int(links.first[row]), int(links.second[row])
        own, other = int(scene[first]), int(scene[second])
        if len(known := partners.setdefault(own, set())) < CHECKS_PER_SCENE and other not in known:
            known.add(other)
            pairs.add((min(first, second), max(first, second)))
    return sorted(pairs)


def group_scenes(embeddings: Embeddings, show_one_view: Callable[[int, int], bool]) -> Grouped:
    """A crop is no nearer to its source than one zebra is to another, so such pairs are put to `show_one_view`."""
    count = len(embeddings)
    if count < 2:
        return Grouped(np.zeros(count, np.intp), 1.0, False)
    links, unrelated = _links(embeddings), _unrelated_distance(embeddings)
    limit = SAME_SCENE * unrelated
    strict, scene, loose = (links.joined(count, links.distance <= limit * factor) for factor in (1 / NUDGE, 1, NUDGE))
    pairs = _to_check(links, strict, WORTH_CHECKING * unrelated)
    proven = np.array([pair for pair in track(pairs, len(pairs), "pairs") if show_one_view(*pair)], np.intp)

    def with_proven(numbers: NDArray[np.intp]) -> NDArray[np.intp]:
        return components(count, *numbers[proven.reshape(-1, 2).T])[numbers]

    strict, scene, loose = map(with_proven, (strict, scene, loose))
    most, found, fewest = (len(np.unique(numbers)) for numbers in (strict, scene, loose))
    return Grouped(scene, 1 - limit, 1 < found < count and most - fewest <= MOST_IN_DOUBT * (count - found))
