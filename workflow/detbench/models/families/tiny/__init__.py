"""The detector that the workflow trains itself."""

from typing import TYPE_CHECKING

from detbench.models.card import ModelSpec
from detbench.models.families import Family, Trainer

if TYPE_CHECKING:
    from detbench.models.torch_source import TorchDetector


def _load(spec: ModelSpec) -> "TorchDetector":
    from detbench.models.families.tiny.network import load

    return load(spec)


FAMILY = Family(_load, trainer=Trainer(f"{__name__}.trainer", "weights.pt"))
