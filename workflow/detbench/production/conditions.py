"""The conditions that can be told without labels, for scored and production images alike."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detbench.base.names import name_key
from detbench.data.conditions.attributes import SHARPNESS_NAMES, Values, as_conditions, binned, lighting, sharpness_cuts
from detbench.data.images.rows import ImageRow
from detbench.data.metadata import Metadata
from detbench.data.spellings import commonest_spellings
from detbench.scenes.search import Embeddings, cluster_centres, nearest

LONGER_SIDES = (400, 900, 2200)
BEYOND = 1.25
GROUPS_PER_CLUSTER, MOST_CLUSTERS = 25, 8
UNLIKE_QUANTILE, PARTS = 0.01, 10
PHRASES = {
    "normal": "is neither dark nor bright",
    "softest fifth": "is blurred",
    "middle": "is of middling sharpness",
    "sharpest fifth": "is very sharp",
}


@dataclass(frozen=True)
class Attribute:
    """A value for each image of both sets. `phrase` puts one in words, after "31% of production"."""

    name: str
    scored: Values
    production: Values
    phrase: str = "is {value}"

    def in_words(self, value: str) -> str:
        own = PHRASES.get(value) if self.phrase == Attribute.phrase else None
        return own or self.phrase.format(name=self.name, value=value)


def _parted(name: str, values: Values, scored: int, phrase: str = Attribute.phrase) -> Attribute:
    return Attribute(name, values[:scored], values[scored:], phrase)


def measured(scored: list[ImageRow], production: list[ImageRow]) -> Iterator[Attribute]:
    both, count = scored + production, len(scored)
    yield _parted("lighting", lighting(both), count)
    sharpness = np.array([image.sharpness for image in both])
    cuts = [sharpness[:count].min() / BEYOND, *sharpness_cuts(scored), sharpness[:count].max() * BEYOND + 1e-9]
    names = ["more blurred than any scored image", *SHARPNESS_NAMES, "sharper than any scored image"]
    yield _parted("sharpness", binned(sharpness, cuts, names), count)
    small, medium, large = LONGER_SIDES
    names = [f"under {small}", f"{small} to {medium - 1}", f"{medium} to {large - 1}", f"{large} or more"]
    sides = binned(np.array([max(image.width, image.height) for image in both]), list(LONGER_SIDES), names)
    yield _parted("image size", sides, count, "has a longer side of {value} pixels")


def shared_columns(scored: Metadata, production: Metadata, left_out: Collection[str]) -> Iterator[Attribute]:
    for name in sorted(scored.keys() & production.keys() - set(map(name_key, left_out))):
        both = scored[name] + production[name]
        spelling = commonest_spellings(filter(None, both))
        values = as_conditions([value and spelling[value] for value in both])
        if values and any(scored[name]) and any(production[name]):
            yield _parted(f"{name} (metadata)", values, len(scored[name]), f"has {_literal(name)} = {{value}}")


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def clusters(scored: Embeddings, production: Embeddings, groups: NDArray[np.intp], seed: int) -> Attribute:
    both = np.concatenate([scored, production])
    count = min(len(both), int(np.clip((groups.max() + 1) // GROUPS_PER_CLUSTER, 2, MOST_CLUSTERS)))
    numbers = nearest(cluster_centres(both, count, seed), both, 1).row[:, 0]
    return _parted(
        "cluster", [str(number + 1) for number in numbers.tolist()], len(scored), "looks like cluster {value}"
    )


def likeness(scored: Embeddings, groups: NDArray[np.intp], similarity: NDArray[np.float32]) -> Attribute:
    """`similarity` is each production image's to the nearest scored one.

    It is unlike them where that is less than nearly any scored image has to those of other groups.
    """
    part, own = groups % PARTS, []
    for number in np.unique(part) if groups.any() else ():
        own.append(nearest(scored[part != number], scored[part == number], 1).similarity[:, 0])
    least = float(np.quantile(np.concatenate(own), UNLIKE_QUANTILE)) if groups.any() else -1.0
    unlike, like = "unlike any scored image", "like some scored image"
    return Attribute("likeness", [like] * len(scored), binned(similarity, [least], [unlike, like]))
