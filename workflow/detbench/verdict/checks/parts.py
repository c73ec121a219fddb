"""How well a run holds up in each subgroup, on each class and under each corruption."""

from collections.abc import Iterator
from typing import NamedTuple

from detbench.results.glossary import in_subgroup
from detbench.results.rows import RobustnessRow
from detbench.results.wording import share_with_interval, subgroup_name
from detbench.scoring.rows import SIZE_ATTRIBUTE, ClassRow, SubgroupRow
from detbench.verdict.bounds import Figure

FEWEST_LABELS = 20
# A run that keeps under this share of a figure has all but lost it.
ALL_BUT_LOST = 0.2
# From this AP or recall on, a class or subgroup is found well enough for its loss to mean something.
FOUND_WELL = 0.3


class Part(NamedTuple):
    """`is_flagged` says that its loss is too large for chance, whatever its size."""

    name: str
    figure: Figure
    finding: str
    is_flagged: bool = False


def in_subgroups(rows: list[SubgroupRow]) -> Iterator[Part]:
    """Small objects score low for every detector, so size is left out."""
    for row in rows:
        if row.map is not None and row.map_expected and row.attribute != SIZE_ATTRIBUTE:
            name = subgroup_name(row.attribute, row.value)
            figure = Figure(row.map / row.map_expected, row.retained_low, row.retained_high)
            finding = f"it keeps {share_with_interval(*figure)} of its mAP {in_subgroup(name)}"
            yield Part(name, figure, finding, row.collapsed)


def on_classes(rows: list[ClassRow]) -> Iterator[Part]:
    """Those with enough labels."""
    for row in rows:
        if row.boxes >= FEWEST_LABELS and row.max_recall is not None:
            figure = Figure(row.max_recall, row.max_recall_low, row.max_recall_high)
            found = f"{share_with_interval(*figure)} of the {row.boxes:,} labels of {row.class_name}"
            yield Part(row.class_name, figure, f"it finds {found} at any score")


def under_corruptions(rows: list[RobustnessRow]) -> Iterator[Part]:
    for row in rows:
        if row.retained is not None:
            name, figure = f"{row.corruption} {row.severity}", Figure(row.retained, row.retained_low, row.retained_high)
            yield Part(name, figure, f"it keeps {share_with_interval(*figure)} of its mAP under {name}")
