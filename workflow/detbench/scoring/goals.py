"""What a class's threshold must give. The planner imports this, so it stays light."""

from detbench.base.records import Record


class Goal(Record, frozen=True):
    """The minimum precision and recall. With neither, the best F1 is wanted."""

    precision: float | None = None
    recall: float | None = None
