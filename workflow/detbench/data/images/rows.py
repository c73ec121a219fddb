"""One image of a dataset, as the steps after `check_images` know it."""

from detbench.base.records import Record
from detbench.data.folds import FOLD_NAMES


class ImageRow(Record, frozen=True):
    """`file` is its name in results, and `source_id` what a predictions file calls it. `group` is set once prepared.

    Under folds, `split` is `all` and `fold` counts from 1.
    """

    file: str
    path: str
    width: int
    height: int
    sha256: str
    split: str
    group: str = ""
    source_id: str = ""
    given_split: str | None = None
    label_file: str | None = None
    in_given_train: bool = False
    brightness: float = 0.0
    sharpness: float = 0.0
    fold: int = 0

    @property
    def listed_split(self) -> str:
        """As a split's table has it."""
        return FOLD_NAMES[self.fold - 1] if self.fold else self.split
