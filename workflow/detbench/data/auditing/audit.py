"""What crosses from the training split into the held-out ones."""

from collections import Counter, defaultdict

from detbench.data.auditing.duplicates import Duplicates
from detbench.data.auditing.faults import FAULTS, FILES_NAMED
from detbench.data.images.rows import ImageRow
from detbench.data.steps import Audit, CrossingGroup, LeakedPair, Scenes

HELD_OUT = ("val", "test")


def _shared_groups(images: list[ImageRow], keys: list[list[str]]) -> tuple[int, list[CrossingGroup]]:
    """How many held-out images share a group with `train`, and the groups that are in several splits."""
    sharing, crossing = set(), []
    for values in keys:
        seen_in = defaultdict(set)
        for value, image in zip(values, images, strict=True):
            seen_in[value].add(image.split)
        sharing |= {
            index for index, image in enumerate(images) if image.split in HELD_OUT and "train" in seen_in[values[index]]
        }
        crossing += [CrossingGroup(value, sorted(found)) for value, found in sorted(seen_in.items()) if len(found) > 1]
    return len(sharing), crossing


def _leaked_pairs(images: list[ImageRow], duplicates: Duplicates, as_given: bool) -> list[LeakedPair]:
    train_by_hash = {image.sha256: index for index, image in enumerate(images) if image.split == "train"}
    pairs = []
    for index, image in enumerate(images):
        listed_twice = image.in_given_train and as_given
        partner = index if listed_twice else train_by_hash.get(image.sha256, int(duplicates.partner[index]))
        if image.split in HELD_OUT and partner >= 0:
            other = images[partner]
            exact = other.sha256 == image.sha256
            pairs.append(
                LeakedPair(
                    file=image.file,
                    split=image.split,
                    other_file=other.file,
                    other_split="train" if listed_twice else other.split,
                    similarity=1.0 if exact else round(float(duplicates.similarity[index]), 4),
                    exact=exact,
                )
            )
    return pairs


def audit_split(
    images: list[ImageRow],
    keys: list[list[str]],
    duplicates: Duplicates,
    *,
    as_given: bool,
    boxes: int,
    faults: Counter[str],
    fault_files: dict[str, list[str]],
    scenes: Scenes | None = None,
) -> Audit:
    """`keys` holds each `group_by` key's value for every image. Without any, sharing a group is unknown."""
    sharing, crossing = _shared_groups(images, keys)
    pairs = _leaked_pairs(images, duplicates, as_given)
    with_train = [pair for pair in pairs if pair.other_split == "train"]
    return Audit(
        images=len(images),
        boxes=boxes,
        groups=len({image.group for image in images}),
        held_out=sum(image.split in HELD_OUT for image in images),
        held_out_sharing_group=sharing if keys else None,
        held_out_near_duplicates=len(with_train),
        held_out_exact_copies=sum(pair.exact for pair in with_train),
        near_duplicates=len(images) - len(set(duplicates.cluster.tolist())),
        groups_crossing_splits=crossing,
        pairs=pairs,
        faults={name: faults[name] + len(fault_files.get(name, ())) for name in FAULTS},
        fault_files={name: files[:FILES_NAMED] for name, files in fault_files.items() if files},
        held_out_sharing_scene=_shared_groups(images, [scenes.names])[0] if scenes else None,
        scenes=scenes.summary if scenes else None,
    )
